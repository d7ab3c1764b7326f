"""Download and unpack a part of a free corpus, named by its variable in db.sh."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.corpus import WHOLE
from detoxy.corpora.registry import ROOTS
from detoxy.preparation.download import fetch_archive
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared import corpus_roots
from local.shared.speeds import DOWNLOAD_SECONDS_A_GB

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    """A step for each archive, so that only the parts that a run needs are fetched."""
    for root in ROOTS.values():
        for part, archive in root.archives.items() if corpus_roots.is_downloaded(context, root) else ():
            receipt = corpus_roots.receipt(context, root, part)
            yield Step(
                # With its size, so that the line that announces the step says how much it fetches.
                f"fetch_{root.variable.lower()}{'' if part == WHOLE else f'_{part}'}_{archive.gigabytes:g}GB",
                [root.variable, part, receipt.parent],
                outputs=[receipt],
                # Work folders share the downloads, so none of them may clear one.
                owns=[],
                on_demand=True,
                cpu_seconds=DOWNLOAD_SECONDS_A_GB * archive.gigabytes,
                disk_gb=0.0 if receipt.exists() else 2 * archive.gigabytes,
            )


def main(variable: str, part: str, folder: Path) -> None:
    fetch_archive(ROOTS[variable].archives[part], folder)


if __name__ == "__main__":
    script(main)
