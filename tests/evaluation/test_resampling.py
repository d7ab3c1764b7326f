from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from detoxy.evaluation.resampling import paired, q_values, ranking_intervals, rate_intervals


def draw(random, rows, skill=1.5):
    labels = (random.random(rows) < 0.3).astype(int)
    return labels, stats.norm.cdf(skill * (labels - 0.5) + random.normal(size=rows))


def f1(labels, scores):
    right = (scores > 0.5) == labels
    return np.mean(
        [
            2 * (right & (labels == c)).sum() / (2 * (right & (labels == c)).sum() + (~right).sum())
            for c in (0, 1)
        ]
    )


def test_intervals_agree_with_a_plain_bootstrap_over_sentences():
    random = np.random.default_rng(1)
    labels, scores = draw(random, 150)
    units = np.repeat(np.arange(150), random.integers(1, 6, 150))
    labels, scores = labels[units], np.clip(scores[units] + random.normal(0, 0.05, len(units)), 0, 1)
    members = [np.flatnonzero(units == unit) for unit in range(150)]
    found = []
    for _ in range(1500):
        rows = np.concatenate([members[unit] for unit in random.integers(150, size=150)])
        toxic, harmless = (scores[rows][labels[rows] == label] for label in (1, 0))
        found.append((f1(labels[rows], scores[rows]), (toxic[:, None] > harmless).mean()))
    expected = np.quantile(found, [0.025, 0.975], axis=0).T
    assert rate_intervals(labels, scores, units, True)["macro_f1"] == pytest.approx(expected[0], abs=0.012)
    assert ranking_intervals(labels, scores, units)["auc"] == pytest.approx(expected[1], abs=0.012)


def test_reading_each_sentence_ten_times_adds_no_certainty():
    labels, scores = draw(np.random.default_rng(2), 100)
    once, often = np.arange(100), np.repeat(np.arange(100), 10)
    for intervals in (lambda *data: rate_intervals(*data, True), ranking_intervals):
        single, repeated = intervals(labels, scores, once), intervals(labels[often], scores[often], often)
        assert np.allclose(list(single.values()), list(repeated.values()), atol=0.06)
    tests = [paired(labels[rows], scores[rows], scores[::-1][rows], rows) for rows in (once, often)]
    assert tests[0]["interval"] == pytest.approx(tests[1]["interval"])


def test_the_interval_holds_the_true_figure_about_95_times_in_100():
    random, truth = np.random.default_rng(3), stats.norm.sf(0.75)
    ends = [
        rate_intervals(*draw(random, 300), np.arange(300), True)["false_positive_rate"] for _ in range(300)
    ]
    assert 0.91 <= np.mean([low <= truth <= high for low, high in ends]) <= 0.98


def test_no_error_on_a_small_set_is_not_taken_for_certainty():
    labels = np.array([0] * 20 + [1] * 5)
    intervals = rate_intervals(labels, labels * 1.0, np.arange(25), True)
    assert intervals["false_positive_rate"] == pytest.approx(list(stats.binomtest(0, 20).proportion_ci()))
    assert intervals["recall"] == pytest.approx(list(stats.binomtest(5, 5).proportion_ci()))
    assert intervals["macro_f1"] is None


def test_one_sentence_gives_no_interval():
    data = np.array([0, 1]), np.array([0.2, 0.9]), np.array([0, 0])
    assert set((rate_intervals(*data, True) | ranking_intervals(*data)).values()) == {None}


def test_the_p_value_is_that_of_trying_every_swap():
    random = np.random.default_rng(4)
    labels, first = draw(random, 30, skill=3)
    second, units = random.random(30), np.arange(30) // 3
    gaps = []
    for swaps in product([False, True], repeat=10):
        swapped = np.array(swaps)[units]
        gaps.append(
            f1(labels, np.where(swapped, second, first)) - f1(labels, np.where(swapped, first, second))
        )
    test = paired(labels, first, second, units)
    assert test["difference"] == pytest.approx(gaps[0])
    assert test["p"] == pytest.approx(np.mean(np.abs(gaps) >= abs(gaps[0]) - 1e-9), abs=0.01)
    assert test["interval"][0] < test["difference"] < test["interval"][1]


def test_on_harmless_rows_it_is_mcnemars_test_of_false_positives():
    first, second = np.repeat([[1.0, 0, 1, 0], [0, 1, 1, 0]], [9, 2, 5, 30], axis=1)
    test = paired(np.zeros(46, int), first, second, np.arange(46))
    assert (test["figure"], test["difference"]) == ("false_positive_rate", pytest.approx(7 / 46))
    assert test["p"] == pytest.approx(stats.binomtest(2, 11).pvalue, abs=0.01)


def test_a_system_does_not_differ_from_itself():
    labels, scores = draw(np.random.default_rng(5), 50)
    test = paired(labels, scores, scores, np.arange(50))
    assert (test["difference"], test["p"]) == (0, 1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_q_values_are_scipys(p_values):
    assert q_values(p_values) == pytest.approx(np.atleast_1d(stats.false_discovery_control(p_values)))
