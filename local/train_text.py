"""Stage 6: train a classifier of text on TRAIN, and on what --heard made of its clips, into OUT/model."""

from functools import partial
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import TextModel
from detoxy.config.typed import load
from detoxy.training.cascade import train_text
from detoxy.training.ranks import run_on_devices
from detoxy.training.sentences import TextSet


def main(
    settings: Path,
    train: Path,
    dev: Path,
    out: Path,
    *,
    init: Path,
    heard: list[Path] = [],  # noqa: B006
    language: str = "en",
    seed: int = 1,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    sets = [TextSet(train, dev, language=language, recognisers=heard)]
    work = partial(train_text, load(TextModel, settings), sets, init, out, seed)
    run_on_devices(work, precision, ngpu)


if __name__ == "__main__":
    script(main)
