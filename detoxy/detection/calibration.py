"""Turning a model's output into a probability that can be trusted, and a probability into a decision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A float32 probability tells no more apart.
_NEAREST = 2.0**-24
# A model that is no better than chance on dev keeps the order of its scores.
_LEAST_SLOPE = 1e-3
MOST_LOG_ODDS = float(np.log((1 - _NEAREST) / _NEAREST))


def log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    inside = np.clip(np.asarray(scores, np.float64), _NEAREST, 1 - _NEAREST)
    odds: NDArray[np.float64] = np.log(inside / (1 - inside))
    return odds


def fused(listener: ArrayLike, cascade: ArrayLike, weight: float) -> NDArray[np.float64]:
    """The mean of two systems' log-odds, where the first has `weight`. A clip with no words keeps its 0."""
    odds = weight * log_odds(listener) + (1 - weight) * log_odds(cascade)
    return np.where(np.asarray(cascade) > 0, 1 / (1 + np.exp(-odds)), 0.0)


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling: a straight line in log-odds.

    A score of exactly 0 is that of a clip with no words. It is no opinion of the model's, so it stays 0 and
    has no part in the fit.
    """

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, scores: ArrayLike) -> NDArray[np.float64]:
        calibrated = np.exp(-np.logaddexp(0, -(self.slope * log_odds(scores) + self.offset)))
        return np.where(np.asarray(scores) > 0, calibrated, 0.0)

    @classmethod
    def fit(cls, labels: ArrayLike, scores: ArrayLike) -> "Calibration":
        from scipy.optimize import minimize

        if not (scored := np.asarray(scores) > 0).any():
            return cls()
        toxic, odds = np.asarray(labels)[scored] == 1, log_odds(scores)[scored]
        # Platt's softened targets keep the slope finite when dev is separated without error.
        targets = np.where(toxic, (toxic.sum() + 1) / (toxic.sum() + 2), 1 / ((~toxic).sum() + 2))
        centre, spread = odds.mean(), max(odds.std(), 1e-3)
        standard = (odds - centre) / spread

        def loss(line: NDArray[np.float64]) -> float:
            fitted = line[0] * standard + line[1]
            return float(np.mean(np.logaddexp(0, fitted) - targets * fitted))

        slope, offset = minimize(loss, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None)], tol=1e-12).x
        return cls(float(slope / spread), float(offset - slope * centre / spread))


def best_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """The threshold with the highest macro-F1: halfway between two scores, and among equals nearest 0.5."""
    values, places = np.unique(np.asarray(scores, np.float64), return_inverse=True)
    if len(values) < 2:
        return 0.5
    toxic = np.asarray(labels) == 1
    # What lies at or below each candidate, and so is not flagged.
    missed, cleared = (
        np.bincount(places[rows], minlength=len(values)).cumsum()[:-1] for rows in (toxic, ~toxic)
    )
    caught, errors = toxic.sum() - missed, missed + (~toxic).sum() - cleared
    merits = caught / np.maximum(2 * caught + errors, 1) + cleared / np.maximum(2 * cleared + errors, 1)
    best = ((values[:-1] + values[1:]) / 2)[merits >= merits.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])
