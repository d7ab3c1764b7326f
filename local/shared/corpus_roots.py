"""What the variables of db.sh mean to a plan: a folder, a download, or an obstacle."""

import os
from collections.abc import Sequence
from pathlib import Path

from detoxy.corpora.corpus import WHOLE, Root
from detoxy.corpora.search import stamp
from detoxy.preparation.download import RECEIPT
from detoxy.recipe.context import Context
from detoxy.recipe.request import DOWNLOAD


def is_downloaded(context: Context, root: Root) -> bool:
    return context.corpora.get(root.variable, DOWNLOAD if root.small else None) == DOWNLOAD


def location(context: Context, root: Root) -> Path | None:
    """None if the variable is not set."""
    if is_downloaded(context, root):
        return context.recipe / "downloads" / root.variable.lower()
    return Path(value) if (value := context.corpora.get(root.variable)) else root.shipped


def obstacle(context: Context, root: Root) -> str | None:
    path = location(context, root)
    advice = f"get it from {root.where}, and name its folder in {context.recipe / 'db.sh'} or the environment"
    if path is None:
        free = f", or set it to '{DOWNLOAD}'" if root.archives else ""
        return f"{root.variable} is not set; {advice}{free}"
    if is_downloaded(context, root):
        return None if root.archives else f"{root.variable} cannot be downloaded for you; {advice}"
    return None if os.path.exists(path) else f"{root.variable} is {path}, which does not exist"


def signature(context: Context, roots: Sequence[Root]) -> list[object]:
    return [stamp(path, context.layout.root) for root in roots if (path := location(context, root))]


def receipt(context: Context, root: Root, part: str) -> Path:
    return context.recipe / "downloads" / root.variable.lower() / part / RECEIPT


def receipts(context: Context, root: Root, parts: Sequence[str] = ()) -> list[Path]:
    """The inputs by which a step needs these parts of a corpus, if it is to be downloaded."""
    wanted = [part for part in root.archives if part == WHOLE or part in parts]
    return [receipt(context, root, part) for part in wanted if is_downloaded(context, root)]
