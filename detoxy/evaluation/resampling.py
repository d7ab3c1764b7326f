"""Intervals and paired tests in which a sentence, with all its rows, is one observation.

Fifty readings of one sentence are right or wrong together, so resampling rows would claim too much.
`units` numbers each row's sentence. Where only decisions count, they may stand for the scores.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxy.evaluation.metrics import (
    THRESHOLD,
    Counts,
    Floats,
    Mask,
    class_f1,
    defined,
    outcomes,
    ranking,
    rates,
)

RESAMPLES = 2000
# The metrics that sort the scores cost a pass over the rows for each resample.
RANKING_RESAMPLES = 1000
SWAPS = 9999
SEED = 0
# Left out of an interval at each end.
_TAIL = 0.025
# Rows times resamples that are drawn at once, which decides the draws, and that are ranked at once.
_DRAWN, _RANKED = 2**18, 2**20
# Sentences. The resamples of a set take a kilobyte for each.
_MOST_KEPT = 40_000

Interval = list[float] | None


def interval_of(values: Floats) -> Interval:
    """Resamples in which the metric is undefined are left out, unless they are most.

    A metric that never varies, as after a run with no error, gets no interval: [1, 1] would be false.
    """
    usable = values[~np.isnan(values)]
    if 2 * len(usable) <= len(values) or usable.min() == usable.max():
        return None
    return [float(end) for end in np.quantile(usable, [_TAIL, 1 - _TAIL])]


def _tallies(labels: Counts, scores: Floats | Mask, units: Counts) -> Counts:
    """The counts of the four outcomes in each sentence."""
    distinct, numbers = np.unique(units, return_inverse=True)
    cells = 4 * numbers + outcomes(labels, scores > THRESHOLD)
    return np.bincount(cells, minlength=4 * len(distinct)).reshape(-1, 4)


def _kinds(tallies: Counts) -> tuple[Counts, Counts]:
    """The distinct rows and how often each occurs. np.unique does the same, several times more slowly."""
    ordered = tallies[np.lexsort(tallies.T)]
    starts = np.flatnonzero(np.diff(ordered, axis=0, prepend=ordered[:1] - 1).any(1))
    return ordered[starts], np.diff(starts, append=len(ordered))


def resampled(tallies: Counts) -> Counts:
    """The sums over each resample. Sentences with equal tallies are drawn as one kind, which is exact."""
    kinds, sizes = _kinds(tallies)
    draws = np.random.default_rng(SEED).multinomial(len(tallies), sizes / len(tallies), RESAMPLES)
    return draws @ kinds


def rate_intervals(
    labels: Counts, scores: Floats | Mask, units: Counts, one_class: bool
) -> dict[str, Interval]:
    tallies = _tallies(labels, scores, units)
    if len(tallies) < 2:
        return dict.fromkeys(rates(tallies))
    # A resample that happens to lack a class must not get the one-class metric, which is far lower.
    one_class = one_class and labels.min() == labels.max()
    intervals = {key: interval_of(values) for key, values in rates(resampled(tallies), one_class).items()}
    # Resampling cannot find an event that was never seen, so 0 of 20 gets Clopper and Pearson's bound.
    for key, columns in (("false_positive_rate", tallies[:, :2]), ("recall", tallies[:, 2:])):
        unflagged, flagged = columns.sum(0)
        if bool(unflagged) != bool(flagged):
            bound = _TAIL ** (1 / int(columns.any(1).sum()))
            intervals[key] = [bound, 1.0] if flagged else [0.0, 1 - bound]
    return intervals


def f1_with_interval(labels: Counts, decisions: Mask, units: Counts) -> tuple[float | None, Interval]:
    tallies = _tallies(labels, decisions, units)
    return defined(class_f1(tallies.sum(0))), interval_of(class_f1(resampled(tallies))) if len(
        tallies
    ) > 1 else None


def _draws(count: int, rows: int) -> Iterator[NDArray[np.uint8]]:
    """How often each of `count` sentences is drawn, in batches with a line for each resample."""
    random, step, parts = np.random.default_rng(SEED), max(_DRAWN // rows, 1), []
    for start in range(0, RANKING_RESAMPLES, step):
        width = min(step, RANKING_RESAMPLES - start)
        cells = random.integers(count, size=(count, width)) + count * np.arange(width)
        parts.append(
            np.bincount(cells.ravel(), minlength=count * width).reshape(width, count).astype(np.uint8)
        )
        if len(parts) * step * rows >= _RANKED or start + width == RANKING_RESAMPLES:
            yield np.concatenate(parts)
            parts = []


@lru_cache(maxsize=8)
def _kept_draws(count: int, rows: int) -> list[NDArray[np.uint8]]:
    """Every system on a set gets the same resamples, and drawing them takes longer than using them."""
    return list(_draws(count, rows))


def ranking_intervals(labels: Counts, scores: Floats, units: Counts) -> dict[str, Interval]:
    distinct, numbers = np.unique(units, return_inverse=True)
    if len(distinct) < 2 or labels.min() == labels.max():
        return dict.fromkeys(ranking(labels, scores, np.zeros((0, len(labels)), np.int64)))
    # Sorted once, so that sorting again for each batch of resamples costs little.
    order = np.argsort(-scores, kind="stable")
    labels, scores, numbers = labels[order], scores[order], numbers[order]
    draws = (_kept_draws if len(distinct) <= _MOST_KEPT else _draws)(len(distinct), len(labels))
    parts = [ranking(labels, scores, weights.take(numbers, 1)) for weights in draws]
    return {key: interval_of(np.concatenate([part[key] for part in parts])) for key in parts[0]}


def paired(
    labels: Counts, first: Floats | Mask, second: Floats | Mask, units: Counts, seeds: bool = False
) -> dict[str, Any] | None:
    """How far `first` is above `second` on the same rows, in macro-F1 or in the rate that one class has.

    Where each has two rows of scores, what is compared is how far the metric falls from one to the other.
    With `seeds`, each has a row for every seed instead, and what is compared is the metric's mean over them.
    The interval is the bootstrap's. The p-value is two-sided, from swapping the two systems' decisions
    on random sentences, which holds on small sets too.
    """
    if not len(labels):
        return None
    key = "macro_f1" if labels.min() != labels.max() else "recall" if labels[0] else "false_positive_rate"

    def metric(counts: Counts) -> Floats:
        if seeds:
            return np.asarray(rates(counts.reshape(*counts.shape[:-1], -1, 4))[key].mean(-1))
        return rates(counts[..., :4])[key] - (rates(counts[..., 4:])[key] if first.ndim == 2 else 0)

    def gap(one: Counts, other: Counts) -> Floats:
        return metric(one) - metric(other)

    ones, others = (
        np.hstack([_tallies(labels, scores, units) for scores in np.atleast_2d(each)])
        for each in (first, second)
    )
    one, other = ones.sum(0), others.sum(0)
    kinds, sizes = _kinds(others - ones)
    moved = np.random.default_rng(SEED).binomial(sizes[:, None], 0.5, (len(sizes), SWAPS)).T @ kinds
    as_large = abs(gap(one + moved, other - moved)) >= abs(gap(one, other)) - 1e-12
    return {
        "n": len(labels),
        "figure": key,
        "values": [float(metric(each)) for each in (one, other)],
        "difference": float(gap(one, other)),
        "interval": interval_of(gap(*np.hsplit(resampled(np.hstack([ones, others])), 2))),
        "p": (1 + int(as_large.sum())) / (1 + SWAPS),
    }


def q_values(p_values: Sequence[float]) -> list[float]:
    """Benjamini and Hochberg's adjustment: of the tests with q under 0.05, about 5 % at most are false."""
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty(len(order))
    ranks = np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(np.asarray(p_values)[order] * len(order) / ranks)
    return [float(value) for value in adjusted]
