"""What a classifier is trained towards, and what it gives back: a column for toxicity and each category."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from detoxy.datadir.categories import (
    LABELS,
    SCORES,
    Categories,
    category_names,
    read_categories,
    write_categories,
)
from detoxy.datadir.directory import read_shares
from detoxy.evaluation.scores import write_scores


def categories_in(folders: Iterable[Path]) -> list[str]:
    """The categories of a model that is trained on these data directories."""
    return category_names(row for folder in folders for row in read_categories(folder / LABELS).values())


def build_targets(rows: Iterable[tuple[float, Categories]], categories: Sequence[str]) -> Tensor:
    """From each row's share of toxic and its categories. What a row lacks is NaN, which no loss counts."""
    values = [[share, *(known.get(name, math.nan) for name in categories)] for share, known in rows]
    return torch.tensor(values, dtype=torch.float32).reshape(-1, 1 + len(categories))


def read_targets(folder: Path, ids: Iterable[str], categories: Sequence[str]) -> Tensor:
    """The targets of those utterances of a data directory."""
    shares, rows = read_shares(folder), read_categories(folder / LABELS)
    return build_targets(((shares[key], rows.get(key, {})) for key in ids), categories)


def write_probabilities(
    folder: Path, ids: Sequence[str], probabilities: Tensor, categories: Sequence[str]
) -> None:
    """Write `categories`, if there are any, and then `scores`, which says that the set is done."""
    if categories:
        rows = (dict(zip(categories, row, strict=True)) for row in probabilities[:, 1:].tolist())
        write_categories(folder / SCORES, dict(zip(ids, rows, strict=True)))
    write_scores(folder / "scores", ids, probabilities[:, 0].tolist())
