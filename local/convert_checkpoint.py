"""Convert a fairseq wav2vec 2.0 checkpoint, pre-trained or CTC, to the transformers folder OUT."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.wav2vec.to_transformers import convert_checkpoint


def main(checkpoint: Path, out: Path) -> None:
    convert_checkpoint(checkpoint, out)


if __name__ == "__main__":
    script(main)
