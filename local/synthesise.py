"""Speak the labelled rows with Piper, and note the length of each clip."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.files import Shard
from detoxy.preparation.synthesis import synthesise


def main(
    voices: Path, seed: int, parts: Path, candidates: list[Path], *, shard: Shard, language: str = "en"
) -> None:
    synthesise(candidates, voices, parts, seed, shard, language)


if __name__ == "__main__":
    script(main)
