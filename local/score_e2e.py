"""Stage 5: run a classifier of speech on sets of WORKDIR, into OUT/<set>/scores."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.models.device import choose_device
from detoxy.training.end_to_end import SpeechSets, score_end_to_end


def main(
    model: Path,
    workdir: Path,
    out: Path,
    sets: list[str],
    *,
    cache: Path,
    cache_gb: float,
    means: Path | None = None,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    score_end_to_end(
        model, SpeechSets(workdir, cache, cache_gb, choose_device(precision, ngpu), means), sets, out
    )


if __name__ == "__main__":
    script(main)
