"""Download the tables of DeToxy-B, held to their checksums."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.release import TABLES
from detoxy.preparation.download import fetch_labels
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    labels, folder = context.profile.labels, context.layout.labels
    if labels.from_tables and not labels.tables:
        tables = [folder / table for table in TABLES.values()]
        yield Step("fetch_labels", [folder], outputs=tables, precious=True, on_demand=True, cpu_seconds=5)


def main(folder: Path) -> None:
    fetch_labels(folder)


if __name__ == "__main__":
    script(main)
