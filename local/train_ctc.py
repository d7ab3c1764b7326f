"""Fine-tune the transformers folder INIT with CTC by fairseq, and leave the model in OUT/model."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config import typed
from detoxy.config.schema import Asr
from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.settings import Run


def main(
    settings: Path,
    data_root: Path,
    dump_root: Path,
    out: Path,
    *,
    init: Path,
    language: str = "en",
    seed: int = 1,
    ngpu: int = 0,
    precision: str = "auto",
) -> None:
    train_ctc(
        typed.load(Asr, settings), data_root, dump_root, out, init, Run(seed, ngpu, precision), language
    )


if __name__ == "__main__":
    script(main)
