"""Download the tables of DeToxy-B, held to their checksums."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.release import fetch_labels


def main(folder: Path) -> None:
    fetch_labels(folder)


if __name__ == "__main__":
    script(main)
