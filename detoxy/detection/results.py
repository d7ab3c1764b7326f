"""What scoring a recording gives, and how its segments make its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from detoxy.detection.calibration import log_odds

# Scores are rounded before they are judged, so that what is printed agrees with the verdict.
_DECIMALS = 6

Verdict = Literal["toxic", "review", "ok"]
Reason = Literal["damaged", "language", "unclear"]


@dataclass(frozen=True)
class Segment:
    """A stretch of speech. Times are seconds from the start of the recording."""

    start: float
    end: float
    score: float
    toxic: bool
    # None from an end-to-end model.
    text: str | None = None
    # Counted from 1, where channels are scored apart.
    channel: int | None = None
    # Counted from 1, where there are several sound tracks.
    track: int | None = None


@dataclass(frozen=True)
class Unchecked:
    """A stretch that could not be judged. Its times, channel and track are as a segment's."""

    start: float
    end: float
    reason: Reason
    channel: int | None = None
    track: int | None = None


@dataclass(frozen=True)
class Channel:
    channel: int
    score: float
    toxic: bool
    verdict: Verdict
    track: int | None = None


@dataclass(frozen=True)
class Result:
    file: str
    score: float
    toxic: bool
    duration: float
    # In order of their start.
    segments: list[Segment]
    # Where they are scored apart.
    channels: list[Channel] | None = None
    unchecked: list[Unchecked] = field(default_factory=list)
    verdict: Verdict = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "verdict", verdict_of(self.toxic, self.segments, self.unchecked))

    @property
    def damaged(self) -> list[Unchecked]:
        return [each for each in self.unchecked if each.reason == "damaged"]


@dataclass(frozen=True)
class Failure:
    file: str
    error: str


def verdict_of(toxic: bool, segments: Sequence[Segment], unchecked: Sequence[Unchecked]) -> Verdict:
    if toxic:
        return "toxic"
    return "review" if unchecked or any(each.toxic for each in segments) else "ok"


def as_json(value: Any) -> Any:
    """A result or a failure as plain data, without the fields that do not apply."""
    if isinstance(value, list):
        return [as_json(each) for each in value]
    if isinstance(value, Result | Failure | Segment | Unchecked | Channel):
        return {key: as_json(each) for key, each in vars(value).items() if each is not None}
    return value


def rounded(score: float) -> float:
    return round(float(score), _DECIMALS)


def pooled(scores: Sequence[float], power: float) -> float:
    """The score of a recording: that whose odds are the power mean of its segments' odds.

    The highest score would grow with the length, until every long recording was toxic. A mean does not,
    and since odds have no upper bound, one clear insult still outweighs hundreds of harmless segments.
    """
    if not len(scores):
        return 0.0
    mean = (np.logaddexp.reduce(power * log_odds(scores)) - np.log(len(scores))) / power
    return rounded(1 / (1 + np.exp(-mean)))
