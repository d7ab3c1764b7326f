"""Download a Piper voice."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.preparation.voices import fetch_voice


def main(voice: str, folder: Path) -> None:
    fetch_voice(voice, folder)


if __name__ == "__main__":
    script(main)
