"""Decode each labelled clip, and note its length or why it cannot be read."""

from pathlib import Path

from detoxy.audio.decode import measure
from detoxy.cli.script import script
from detoxy.files import Shard
from detoxy.preparation.coverage import check_audio


def main(parts: Path, candidates: list[Path], *, shard: Shard) -> None:
    check_audio(candidates, parts, shard, lambda _, source: measure(source))


if __name__ == "__main__":
    script(main)
