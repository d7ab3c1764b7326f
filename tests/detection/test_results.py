import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.detection.results import pooled

SCORES = st.lists(st.floats(0, 1), min_size=1, max_size=30)
POWERS = st.sampled_from([1, 1.5])


def test_the_odds_are_averaged():
    # Odds of 9, 1 and 0.25 have the mean 41/12.
    assert pooled([0.9, 0.5, 0.2], 1) == pytest.approx(41 / 53, abs=1e-6)
    assert pooled([], 1) == 0


@given(SCORES, POWERS, st.integers(2, 500))
def test_more_of_the_same_changes_nothing(scores, power, times):
    assert pooled(scores * times, power) == pytest.approx(pooled(scores, power), abs=2e-6)


@given(SCORES, POWERS)
def test_it_lies_among_its_segments_and_rises_with_each(scores, power):
    assert min(scores) - 1e-6 <= pooled(scores, power) <= max(scores) + 1e-6
    assert pooled([1.0, *scores[1:]], power) >= pooled(scores, power)


@pytest.mark.parametrize("length", [30, 1000, 10000])
def test_calibrated_harmless_speech_does_not_drift_to_toxic(length):
    """A quarter of dev is toxic, and one harmless segment in 16 is flagged."""
    evidence = np.random.default_rng(0).normal(-1, 1, (100, length))
    recordings = 1 / (1 + 3 * np.exp(-2 * evidence))
    assert (recordings.max(1) > 0.5).mean() > 0.7
    assert np.mean([pooled(scores, 1) > 0.5 for scores in recordings]) < 0.1
