import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from detoxy.evaluation.groups import MOST_GROUPS, assign_groups, measure_groups, word_errors_by_group
from detoxy.evaluation.measure import Truth


def sizes(values):
    return {name: int(rows.sum()) for name, rows in assign_groups(values).items()}


def harmless(count, sentences=None):
    return Truth([str(at) for at in range(count)], np.zeros(count, int), sentences)


def interval(flagged, sentences=None, speakers=None):
    every = np.ones(len(flagged), bool)
    speakers = np.arange(len(flagged)) if speakers is None else speakers
    found = measure_groups(harmless(len(flagged), sentences), {"all": every}, speakers, flagged, every)
    return found["all"]["intervals"]["false_positive_rate"]


@given(
    st.lists(st.none() | st.text("aA1,(", max_size=3) | st.integers(0, 50).map(str), min_size=1, max_size=80)
)
def test_every_row_is_in_one_of_a_few_groups(values):
    groups = assign_groups(values)
    assert (sum(groups.values()) == 1).all()
    assert len(groups) <= MOST_GROUPS + 1


def test_spellings_of_a_value_are_one_group_and_rows_with_none_come_last():
    assert list(sizes(["male", None, "Female", "female", "", "female"]).items()) == [
        ("female", 3),
        ("male", 1),
        ("(not given)", 2),
    ]


def test_a_few_numbers_are_in_order_and_many_are_cut_into_quarters():
    assert list(sizes(["10", "9", "10.0", "10", "0,5"]).items()) == [("0,5", 1), ("9", 1), ("10", 3)]
    ages = sizes([*map(str, range(1, 101)), "unknown"])
    assert list(ages.items()) == [
        ("1 to 25", 25),
        ("26 to 50", 25),
        ("51 to 75", 25),
        ("76 to 100", 25),
        ("unknown", 1),
    ]


def test_of_hundreds_of_values_the_rarest_are_pooled():
    towns = sizes([f"town{size}" for size in range(1, 301) for _ in range(size)])
    assert list(towns.values()) == [*range(300, 281, -1), sum(range(282))]
    assert list(towns)[-1] == "(281 rarer values)"
    assert sizes([f"file{at}" for at in range(300)]) == {"(300 rarer values)": 300}


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (0, 20), (5, 5), (1, 7), (30, 200)])
def test_the_interval_of_independent_rows_is_wilsons(hits, count):
    expected = stats.binomtest(hits, count).proportion_ci(method="wilsoncc")
    # The estimate of a variance has a degree of freedom less, which matters only in a handful of rows.
    assert interval(np.arange(count) < hits) == pytest.approx(
        list(expected), abs=0.3 / count if 0 < hits < count else 1e-9
    )


def test_a_hundred_readings_of_two_sentences_are_worth_two():
    assert interval(np.zeros(100, bool), ["a", "b"] * 50) == pytest.approx(interval(np.zeros(2, bool)))


@pytest.mark.parametrize(("speakers", "each"), [(5, 1), (30, 1), (15, 30)])
def test_intervals_hold_the_true_rate_in_small_groups_and_where_speakers_differ(speakers, each):
    random, who = np.random.default_rng(0), np.repeat(np.arange(speakers), each)
    ends = [
        interval(random.random(len(who)) < random.beta(1, 9, speakers)[who], speakers=who) for _ in range(200)
    ]
    assert np.mean([low <= 0.1 <= high for low, high in ends]) >= 0.92
    assert np.median([high - low for low, high in ends]) < 1.4 / speakers**0.5


def test_a_small_groups_wer_has_an_interval_that_allows_for_bursts_of_errors():
    random, count = np.random.default_rng(0), 1200
    words = random.integers(3, 20, count)
    errors = random.binomial(words, random.beta(0.5, 2, count))
    groups = {str(at): np.arange(count) // 4 == at for at in range(count // 4)}
    found = word_errors_by_group(harmless(count), groups, np.arange(count), errors, words).values()
    assert 0.94 <= np.mean([low <= 0.2 <= high for _, (low, high) in found]) < 1
    assert min(high for _, (_, high) in found) > 0.1
