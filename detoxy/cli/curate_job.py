"""One task of a `detoxy curate` step that runs a model through a launcher."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.files import Shard


def main(
    kind: str, model: Path, folder: Path, *, precision: str, ngpu: int, language: str, shard: Shard
) -> None:
    from detoxy.curation.workers import work

    work(kind, model, folder, precision, ngpu, language, shard)


if __name__ == "__main__":
    script(main)
