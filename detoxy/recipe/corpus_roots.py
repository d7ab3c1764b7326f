"""What the variables of db.sh mean to a plan: a folder, a download, or an obstacle."""

import os
from collections.abc import Sequence
from pathlib import Path

from detoxy.corpora.corpus import WHOLE, Root
from detoxy.corpora.download import RECEIPT
from detoxy.corpora.registry import ROOTS
from detoxy.corpora.search import stamp
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step

DOWNLOAD = "download"


def _is_downloaded(context: Context, root: Root) -> bool:
    return context.corpora.get(root.variable) == DOWNLOAD


def location(context: Context, root: Root) -> Path | None:
    """None if the variable is not set."""
    if _is_downloaded(context, root):
        return context.recipe / "downloads" / root.variable.lower()
    return Path(value) if (value := context.corpora.get(root.variable)) else None


def obstacle(context: Context, root: Root) -> str | None:
    path = location(context, root)
    advice = f"get it from {root.where}, and name its folder in {context.recipe / 'db.sh'} or the environment"
    if path is None:
        free = f", or set it to '{DOWNLOAD}'" if root.archives else ""
        return f"{root.variable} is not set; {advice}{free}"
    if _is_downloaded(context, root):
        return None if root.archives else f"{root.variable} cannot be downloaded for you; {advice}"
    return None if os.path.exists(path) else f"{root.variable} is {path}, which does not exist"


def signature(context: Context, roots: Sequence[Root]) -> list[object]:
    return [stamp(path, context.layout.root) for root in roots if (path := location(context, root))]


def _receipt(context: Context, root: Root, part: str) -> Path:
    return context.recipe / "downloads" / root.variable.lower() / part / RECEIPT


def receipts(context: Context, root: Root, parts: Sequence[str] = ()) -> list[Path]:
    """The inputs by which a step needs these parts of a corpus, if it is to be downloaded."""
    wanted = [part for part in root.archives if part == WHOLE or part in parts]
    return [_receipt(context, root, part) for part in wanted if _is_downloaded(context, root)]


def download_steps(context: Context) -> list[Step]:
    """A step for each archive, so that only the parts that a run needs are fetched."""
    return [
        Step(
            # With its size, so that the line that announces the step says how much it fetches.
            f"fetch_{root.variable.lower()}{'' if part == WHOLE else f'_{part}'}_{archive.gigabytes:g}GB",
            0,
            "fetch_corpus",
            [root.variable, part, (receipt := _receipt(context, root, part)).parent],
            inputs=[],
            outputs=[receipt],
            # Work folders share the downloads, so none of them may clear one.
            owns=[],
            disk_gb=0.0 if receipt.exists() else 2 * archive.gigabytes,
        )
        for root in ROOTS.values()
        if _is_downloaded(context, root)
        for part, archive in root.archives.items()
    ]
