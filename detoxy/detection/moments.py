"""Where in a clip an end-to-end model finds it toxic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detoxy.detection.results import Moment

# Seconds. Two moments that are closer are one.
_BRIDGED = 0.25


@dataclass(frozen=True)
class Hearing:
    # Of toxicity, then of each category.
    probabilities: list[float]
    # In seconds from the start of the clip. None from a model that does not score frames.
    moments: list[Moment] | None


def toxic_moments(odds: NDArray[np.float64], seconds: float) -> list[Moment]:
    """The runs of frames that have at least the mean odds of the clip, from their log-odds."""
    shares, step = np.exp(odds - odds.max()), seconds / len(odds)
    frames = np.flatnonzero(shares >= shares.mean())
    runs = np.split(frames, np.flatnonzero((np.diff(frames) - 1) * step >= _BRIDGED) + 1)
    return [Moment(float(run[0] * step), float((run[-1] + 1) * step)) for run in runs]
