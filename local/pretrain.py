"""Pre-train wav2vec 2.0 with fairseq on sets under DUMP_ROOT, and leave the model in OUT/model."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config import typed
from detoxy.config.schema import Pretrain
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import Run


def main(
    settings: Path,
    dump_root: Path,
    out: Path,
    *,
    init: Path | None = None,
    seed: int = 1,
    ngpu: int = 0,
    precision: str = "auto",
) -> None:
    pretrain(typed.load(Pretrain, settings), dump_root, out, init, Run(seed, ngpu, precision))


if __name__ == "__main__":
    script(main)
