"""Metrics for a label of several exclusive classes, which are numbered from 0."""

from typing import Any

import numpy as np

from detoxy.evaluation.metrics import Counts, Floats, defined, ratio
from detoxy.evaluation.resampling import interval_of, resampled

# The decision of a system that gives every class 0, as a cascade does where it hears no words.
UNDECIDED = -1


def _rates(tallies: Counts) -> dict[str, Floats]:
    """From each class's rows that are right, that have it and that are given it, on the last axis."""
    right, true, given = np.split(tallies, 3, axis=-1)
    # As in scikit-learn, a class that neither occurs nor is predicted is left out of the mean.
    f1 = np.nan_to_num(ratio(2 * right, true + given))
    return {
        "macro_f1": ratio(f1.sum(-1), (true + given > 0).sum(-1)),
        "accuracy": ratio(right.sum(-1), true.sum(-1)),
    }


def measure_classes(labels: Counts, decisions: Counts, units: Counts, classes: int) -> dict[str, Any]:
    """A row of `confusion` is a true class, and a column a predicted one. An undecided row is a miss."""
    decided, right = decisions != UNDECIDED, decisions == labels
    distinct, numbers = np.unique(units, return_inverse=True)
    tallies = np.zeros((len(distinct), 3 * classes), np.int64)
    np.add.at(tallies, (numbers[right], labels[right]), 1)
    np.add.at(tallies, (numbers, classes + labels), 1)
    np.add.at(tallies, (numbers[decided], 2 * classes + decisions[decided]), 1)
    confusion = np.bincount((classes * labels + decisions)[decided], minlength=classes**2)
    draws = _rates(resampled(tallies) if len(tallies) > 1 else tallies)
    return {
        "n": len(labels),
        **{key: defined(value) for key, value in _rates(tallies.sum(0)).items()},
        "confusion": confusion.reshape(classes, classes).tolist(),
        "undecided": int((~decided).sum()),
        "intervals": {key: interval_of(values) for key, values in draws.items()},
    }
