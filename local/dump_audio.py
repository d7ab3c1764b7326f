"""Cut a data directory's audio into archives of 16 kHz mono clips. One task of an array job."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.dump import dump_audio
from detoxy.files import Shard


def main(data: Path, dump: Path, *, shard: Shard, speech: bool = False, telephone: bool = False) -> None:
    dump_audio(data, dump, shard, speech, telephone)


if __name__ == "__main__":
    script(main)
