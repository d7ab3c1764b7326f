"""Metrics for toxicity scores. Inside this module an undefined metric is NaN; it leaves as None."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

# A score above it is flagged: the argmax of two classes, where a tie goes to the first.
THRESHOLD = 0.5
# False-positive rates in per cent, and the key of the recall at each.
RECALL_AT = {1: "recall_at_1pct_fpr", 5: "recall_at_5pct_fpr"}
BINS = 10


def outcomes(labels: ArrayLike, decisions: ArrayLike) -> Counts:
    """For each row, 0 if it is a true negative, 1 a false positive, 2 a miss and 3 a true positive."""
    return 2 * np.asarray(labels, np.int64) + np.asarray(decisions, np.int64)


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(above, below, dtype=np.float64))


def defined(value: ArrayLike) -> float | None:
    number = np.asarray(value).item()
    return None if np.isnan(number) else float(number)


def rates(counts: Counts, one_class: bool = False) -> dict[str, Floats]:
    """The metrics of decisions, from counts of `outcomes` on the last axis.

    Macro-F1 needs both classes. With `one_class` it is the paper's all the same: the absent class counts 0.
    """
    passed, false, missed, caught = np.moveaxis(counts, -1, 0)
    by_class = (np.nan_to_num(ratio(2 * right, 2 * right + false + missed)) for right in (passed, caught))
    usable = (counts.sum(-1) > 0) if one_class else (passed + false > 0) & (missed + caught > 0)
    return {
        "macro_f1": np.where(usable, sum(by_class) / 2, np.nan),
        "false_positive_rate": ratio(false, passed + false),
        "recall": ratio(caught, caught + missed),
        "precision": np.where(
            (passed + false > 0) & (missed + caught > 0), ratio(caught, caught + false), np.nan
        ),
    }


def class_f1(counts: Counts) -> Floats:
    """The F1 of the positive class alone, which is the usual metric of a rare category."""
    _, false, missed, caught = np.moveaxis(counts, -1, 0)
    return np.where(missed + caught > 0, ratio(2 * caught, 2 * caught + false + missed), np.nan)


def macro_f1(labels: ArrayLike, decisions: ArrayLike) -> float:
    """The mean of both classes' F1.

    A class that neither occurs nor is predicted counts 0, so on a set with no toxic row the metric
    cannot pass 0.5. scikit-learn's default drops that class, and jumps to 1 when there is no error.
    """
    return float(rates(np.bincount(outcomes(labels, decisions), minlength=4), one_class=True)["macro_f1"])


def ranking(labels: Counts, scores: Floats, weights: NDArray[np.integer]) -> dict[str, Floats]:
    """The metrics that need no threshold, for each line of `weights`, which says how often a row counts."""
    order = np.argsort(-scores, kind="stable")
    toxic, harmless = order[labels[order] == 1], order[labels[order] == 0]

    def running(rows: Counts) -> NDArray[np.int32]:
        total = np.zeros((len(weights), len(rows) + 1), np.int32)
        np.cumsum(weights.take(rows, 1), 1, np.int32, total[:, 1:])
        return total

    # With the threshold at each toxic row's score: what is flagged, ties included, and what is above it.
    positives, negatives = running(toxic), running(harmless)
    caught = positives.take(np.searchsorted(-scores[toxic], -scores[toxic], "right"), 1)
    false = negatives.take(np.searchsorted(-scores[harmless], -scores[toxic], "right"), 1)
    above = negatives.take(np.searchsorted(-scores[harmless], -scores[toxic], "left"), 1)
    own, others = weights.take(toxic, 1).astype(np.int64), negatives[:, -1].astype(np.int64)
    total = np.where(others > 0, positives[:, -1], np.nan)
    # The order of a sum decides its last digit, and this one repeats that of stored results.
    precisions = np.ascontiguousarray((own * caught / np.maximum(caught + false, 1)).T).sum(0)
    metrics = {
        "auc": 1 - ratio((own * (false + above)).sum(1), 2 * total * others),
        "average_precision": ratio(precisions, total),
    }
    for percent, key in RECALL_AT.items():
        metrics[key] = ratio((own * (false <= percent * others[:, None] // 100)).sum(1), total)
    return metrics


def _ranking_once(labels: ArrayLike, scores: ArrayLike) -> dict[str, Floats]:
    true = np.asarray(labels, np.int64)
    return ranking(true, np.asarray(scores, np.float64), np.ones((1, len(true)), np.int64))


def auc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a toxic row outscores a harmless one, a tie counting half. None with one class."""
    return defined(_ranking_once(labels, scores)["auc"])


def reliability(labels: Counts, scores: Floats) -> tuple[Counts, Floats, Floats]:
    """For each tenth of the scale that has rows: their number, mean score and toxic share."""
    bins = np.minimum((scores * BINS).astype(np.int64), BINS - 1)
    rows, said, found = (np.bincount(bins, each, BINS) for each in (None, scores, labels))
    used = rows > 0
    return rows[used], ratio(said[used], rows[used]), ratio(found[used], rows[used])


def precision_recall(labels: Counts, scores: Floats) -> tuple[Floats, Floats]:
    """Recall and precision with the threshold at each distinct score, from the highest down."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.diff(scores[order], append=-1))
    caught = np.cumsum(labels[order])[last]
    return ratio(caught, labels.sum()), ratio(caught, last + 1)


def evaluate(
    labels: ArrayLike, scores: ArrayLike, one_class: bool = True, decisions: ArrayLike | None = None
) -> dict[str, float | None]:
    """The metrics of one system on some rows. `one_class` is as in `rates`."""
    true, values = np.asarray(labels, np.int64), np.asarray(scores, np.float64)
    rows, said, found = reliability(true, values)
    decisions = values > THRESHOLD if decisions is None else decisions
    metrics = {
        **rates(np.bincount(outcomes(true, decisions), minlength=4), one_class),
        **_ranking_once(true, values),
        "calibration_error": ratio((rows * abs(said - found)).sum(), len(true)),
    }
    return {"n": len(true), "toxic": int(true.sum())} | {key: defined(each) for key, each in metrics.items()}
