import numpy as np
import pytest

from detoxy.evaluation.measure import Truth, compare, describe, measure
from detoxy.evaluation.resampling import paired


@pytest.mark.parametrize("seen", [0, 5])
@pytest.mark.parametrize("classes", [1, 2])
def test_the_unseen_metrics_are_those_of_the_unseen_rows_alone(seen, classes):
    random, names = np.random.default_rng(0), [f"sentence {at}" for at in range(30)]
    truth = Truth(names, np.arange(30) % classes, names, trained_on=names[:seen])
    (first, second), rows = random.random((2, 30)), np.arange(30) >= seen
    metrics = describe(truth, first)
    assert metrics["unseen"] == measure(truth, first, rows, "all")
    assert metrics["unseen"]["intervals"] is not metrics["intervals"]
    tests = compare(truth, first, second)
    # The report adds a q-value to each.
    tests["all"]["q"] = 0.5
    assert tests["unseen"] == paired(truth.labels[rows], first[rows], second[rows], truth.units[rows])
