"""Turn Civil Comments into a training set and a dev set of text."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.civil_comments import prepare_civil_comments


def main(
    root: Path, train: Path, dev: Path, summary: Path, seed: int, *, max_utts: int | None = None
) -> None:
    prepare_civil_comments(root, train, dev, summary, seed, max_utts)


if __name__ == "__main__":
    script(main)
