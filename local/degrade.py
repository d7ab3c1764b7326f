"""Stage 2: ROWS clips of a labelled set under each test condition, into OUT. One task of an array job."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.files import Shard
from detoxy.preparation.augment import under_conditions


def main(data: Path, rows: int, dump: Path, out: Path, *, seed: int = 1, shard: Shard = Shard()) -> None:
    under_conditions(data, dump, out, rows, seed, shard)


if __name__ == "__main__":
    script(main)
