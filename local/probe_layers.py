"""Stage 5: train a linear layer on each layer of MODEL, whose means are in MEANS, and score sets into OUT."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Probe
from detoxy.config.typed import load
from detoxy.training.means import Means
from detoxy.training.probe import probe_layers


def main(
    settings: Path, model: Path, workdir: Path, means: Path, out: Path, sets: list[str], *, seed: int = 1
) -> None:
    probe_layers(load(Probe, settings), model, Means.of(model, workdir, means), sets, out, seed)


if __name__ == "__main__":
    script(main)
