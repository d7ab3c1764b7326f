"""Download and unpack a part of a free corpus, named by its variable in db.sh."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.download import fetch_archive
from detoxy.corpora.registry import ROOTS


def main(variable: str, part: str, folder: Path) -> None:
    fetch_archive(ROOTS[variable].archives[part], folder)


if __name__ == "__main__":
    script(main)
