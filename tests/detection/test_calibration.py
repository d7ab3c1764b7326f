import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import f1_score

from detoxy.detection.calibration import Calibration, best_threshold

ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 20).map(lambda step: step / 20)), max_size=30)
BOTH = [(0, 0.4), (1, 0.6)]


def test_an_overconfident_model_is_put_right():
    generator = np.random.default_rng(0)
    true_odds = generator.normal(0, 1.5, 20000)
    labels = generator.random(20000) < expit(true_odds)
    fitted = Calibration.fit(labels, expit(2 * true_odds + 1))
    assert (fitted.slope, fitted.offset) == pytest.approx((0.5, -0.5), abs=0.05)


@given(ROWS)
def test_calibration_keeps_the_order_and_is_never_certain(rows):
    labels, scores = zip(*rows, *BOTH, strict=True)
    fitted = Calibration.fit(labels, scores)
    assert fitted.slope > 0
    assert all(1e-9 < value < 1 - 1e-9 for value in fitted([0.5]))
    assert np.isfinite(fitted([0, 1])).all()


@given(ROWS)
def test_no_cut_between_two_scores_beats_the_threshold(rows):
    labels, scores = map(np.array, zip(*rows, *BOTH, strict=True))
    best = max(f1_score(labels, scores > cut, average="macro") for cut in np.unique(scores)[:-1])
    assert f1_score(labels, scores > best_threshold(labels, scores), average="macro") == pytest.approx(best)


@given(ROWS)
def test_a_clip_with_no_words_stays_at_0_and_does_not_bend_the_line(rows):
    fitted = Calibration.fit(*zip(*rows, *BOTH, strict=True))
    assert fitted == Calibration.fit(*zip(*rows, *BOTH, (1, 0.0), strict=True))
    assert fitted(0) == 0
