import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.detection.calibration import fused
from detoxy.detection.moments import toxic_moments
from detoxy.detection.results import Moment


def test_moments_are_the_peaks_with_short_gaps_bridged():
    odds = np.full(32, -5.0)
    odds[[4, 6, 20]] = 6, 5, 5.5
    assert toxic_moments(odds, 4.0) == [Moment(0.5, 0.875), Moment(2.5, 2.625)]


@given(st.lists(st.floats(-1000, 1000), min_size=1, max_size=40))
def test_the_highest_frame_is_always_in_a_moment(odds):
    moments = toxic_moments(np.array(odds), len(odds))
    assert any(each.start <= np.argmax(odds) < each.end for each in moments)


def test_fusion_is_a_mean_of_log_odds_and_no_words_are_harmless():
    assert fused([0.9, 0.99, 0.9], [0.5, 0.0, 0.1], 0.5).tolist() == pytest.approx([0.75, 0, 0.5])
    assert fused(0.9, 0.2, 1) == pytest.approx(0.9)
