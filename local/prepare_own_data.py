"""Turn a user's Kaldi directories into the labelled sets, splitting them by speaker where needed."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.preparation.own import Settings, prepare_own_data


def main(settings: Path, texts: Path, candidates: Path) -> None:
    prepare_own_data(load(Settings, settings), texts, candidates)


if __name__ == "__main__":
    script(main)
