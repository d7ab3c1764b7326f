"""Turn label tables into text sets, and say where each row's audio should be."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.preparation.labelled import Settings, prepare_text


def main(settings: Path, texts: Path, candidates: Path, clips: Path) -> None:
    prepare_text(load(Settings, settings), texts, candidates, clips)


if __name__ == "__main__":
    script(main)
