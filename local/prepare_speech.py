"""Write a set for pre-training or CTC, less the dev and test audio."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.preparation.speech import Settings, prepare_speech


def main(settings: Path, folder: Path, account: Path) -> None:
    prepare_speech(load(Settings, settings), folder, account)


if __name__ == "__main__":
    script(main)
