"""Everything that touches fairseq: pre-training, CTC fine-tuning, and conversion of checkpoints."""

from detoxy.wav2vec.compat import import_fairseq

# Here, so that it comes before any module's own import of fairseq, in spawned workers too.
import_fairseq()
