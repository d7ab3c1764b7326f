"""Stage 5: train a classifier of speech on the sets of WORKDIR, into OUT/model."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import EndToEnd
from detoxy.config.typed import load
from detoxy.models.device import Device
from detoxy.training.end_to_end import SpeechSets, train_end_to_end
from detoxy.training.ranks import run_on_devices


def _train(
    config: EndToEnd,
    sets: Callable[[Device], SpeechSets],
    init: Path | None,
    out: Path,
    seed: int,
    on: Device,
) -> None:
    train_end_to_end(config, sets(on), init, out, seed)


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
    config = load(EndToEnd, settings)
    sets = partial(SpeechSets, workdir, cache, cache_gb, means=means)
    run_on_devices(partial(_train, config, sets, init, out, seed), precision, ngpu)


if __name__ == "__main__":
    script(main)
