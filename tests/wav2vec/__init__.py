# fairseq can be imported only after this.
import detoxy.wav2vec  # noqa: F401
