"""Stage 5: train a classifier of speech on the sets of WORKDIR, into OUT/model."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import EndToEnd
from detoxy.config.typed import load
from detoxy.models.device import choose_device
from detoxy.training.end_to_end import SpeechSets, train_end_to_end


def main(
    settings: Path,
    workdir: Path,
    out: Path,
    *,
    cache: Path,
    cache_gb: float,
    means: Path | None = None,
    init: Path | None = None,
    seed: int = 1,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    sets = SpeechSets(workdir, cache, cache_gb, choose_device(precision, ngpu), means)
    train_end_to_end(load(EndToEnd, settings), sets, init, out, seed)


if __name__ == "__main__":
    script(main)
