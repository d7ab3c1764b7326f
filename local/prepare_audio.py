"""Write the labelled rows that have audio as data directories, and count the others."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.preparation.coverage import prepare_audio


def main(checks: Path, coverage: Path, candidates: list[Path]) -> None:
    prepare_audio(candidates, checks, coverage)


if __name__ == "__main__":
    script(main)
