"""Agreement between annotators. A figure that is undefined, as when all votes are alike, is None."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]


def _kappa(observed: float, chance: float) -> float | None:
    return None if chance > 1 - 1e-12 else float((observed - chance) / (1 - chance))


def cohen_kappa(table: ArrayLike) -> float | None:
    """From counts of items, by one annotator's category and the other's."""
    shares = np.asarray(table) / np.sum(table)
    return _kappa(np.trace(shares), shares.sum(0) @ shares.sum(1))


def fleiss_kappa(table: ArrayLike) -> float | None:
    """From counts of votes by item and category. Items may differ in their number, and need two."""
    counts = np.asarray(table, float)
    if not len(counts := counts[counts.sum(1) > 1]):
        return None
    votes = counts.sum(1)
    shares = (counts / votes[:, None]).mean(0)
    return _kappa(((counts * (counts - 1)).sum(1) / (votes * (votes - 1))).mean(), shares @ shares)


def pair_tables(items: Integers, annotators: Integers, votes: Integers) -> dict[tuple[int, int], Integers]:
    """For each pair of annotators who share an item, their two-by-two table. Sorted by item and annotator."""
    people = int(annotators.max(initial=0)) + 1
    cells: Counter[int] = Counter()
    first, gap = np.arange(len(items)), 0
    while len(first):
        gap += 1
        first = first[first + gap < len(items)]
        first = first[items[first] == items[first + gap]]
        codes = (
            (annotators[first] * people + annotators[first + gap]) * 4 + votes[first] * 2 + votes[first + gap]
        )
        distinct, counts = np.unique(codes, return_counts=True)
        cells.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    tables: dict[tuple[int, int], Integers] = defaultdict(lambda: np.zeros((2, 2), np.int64))
    for code, count in cells.items():
        tables[divmod(code // 4, people)].flat[code % 4] = count
    return dict(tables)
