"""Stage 2: randomly degraded copies of the clips in DUMP, into OUT. One task of an array job."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Augment
from detoxy.config.typed import load
from detoxy.files import Shard
from detoxy.preparation.augment import augment


def main(settings: Path, dump: Path, out: Path, *, seed: int = 1, shard: Shard = Shard()) -> None:
    augment(load(Augment, settings), dump, out, seed, shard)


if __name__ == "__main__":
    script(main)
