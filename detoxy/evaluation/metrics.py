"""Figures for toxicity decisions."""

import numpy as np
from numpy.typing import ArrayLike


def macro_f1(labels: ArrayLike, decisions: ArrayLike) -> float:
    """The mean of both classes' F1.

    A class that neither occurs nor is predicted counts 0, so on a set with no toxic row the figure
    cannot pass 0.5. scikit-learn's default drops that class, and jumps to 1 when there is no error.
    """
    true, decided = np.asarray(labels), np.asarray(decisions)
    by_class = (
        2
        * np.sum((true == label) & (decided == label))
        / max(np.sum(true == label) + np.sum(decided == label), 1)
        for label in (0, 1)
    )
    return float(sum(by_class) / 2)


def evaluate(labels: ArrayLike, scores: ArrayLike) -> dict[str, float | None]:
    """The figures of one system on one set. Decisions are by argmax, and an undefined figure is None."""
    true, flagged = np.asarray(labels), np.asarray(scores) > 0.5
    harmless, toxic = flagged[true == 0], flagged[true == 1]
    return {
        "n": len(true),
        "macro_f1": macro_f1(true, flagged),
        "false_positive_rate": float(harmless.mean()) if len(harmless) else None,
        "recall": float(toxic.mean()) if len(toxic) else None,
    }


def auc(labels: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a toxic row outscores a harmless one, a tie counting half. None with one class."""
    true, values = np.asarray(labels), np.asarray(scores)
    harmless, toxic = np.sort(values[true == 0]), values[true == 1]
    if not len(harmless) or not len(toxic):
        return None
    below = np.searchsorted(harmless, toxic, "left") + np.searchsorted(harmless, toxic, "right")
    return float(below.mean() / 2 / len(harmless))
