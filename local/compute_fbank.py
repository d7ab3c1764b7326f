"""Compute the filterbank features of a set's dumped clips. One task of an array job."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.fbank import compute_fbank
from detoxy.files import Shard


def main(dump: Path, data: Path, *, conf: Path, shard: Shard) -> None:
    compute_fbank(conf, dump, data, shard)


if __name__ == "__main__":
    script(main)
