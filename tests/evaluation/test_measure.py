import numpy as np
import pytest
from sklearn.metrics import f1_score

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


def test_seeds_are_compared_by_their_mean_and_copies_of_one_add_no_evidence():
    random, names = np.random.default_rng(0), [f"sentence {at}" for at in range(60)]
    truth, (first, second) = Truth(names, np.arange(60) % 2, names), random.random((2, 3, 60))
    means = [
        np.mean([f1_score(truth.labels, row > 0.5, average="macro") for row in each])
        for each in (first, second)
    ]
    assert compare(truth, first, second)["all"]["values"] == pytest.approx(means)
    once, thrice = (compare(truth, np.stack([first[0]] * count), second[0])["all"] for count in (1, 3))
    assert once == compare(truth, first[0], second[0])["all"]
    assert (thrice["p"], *thrice["interval"]) == pytest.approx((once["p"], *once["interval"]))
