"""Stage 6: run a classifier of text on TEXTS/<set>/text, into OUT/<set>/scores."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.models.device import choose_device
from detoxy.training.cascade import score_cascade


def main(
    model: Path,
    texts: Path,
    out: Path,
    sets: list[str],
    *,
    language: str = "en",
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    score_cascade(model, texts, sets, out, choose_device(precision, ngpu), language)


if __name__ == "__main__":
    script(main)
