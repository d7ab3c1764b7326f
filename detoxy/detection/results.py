"""What scoring a recording gives, and how its segments make its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from detoxy.datadir.categories import exclusive_classes
from detoxy.detection.calibration import log_odds

# Scores are rounded before they are judged, so that what is printed agrees with the verdict.
_DECIMALS = 6

Verdict = Literal["toxic", "review", "ok"]
Reason = Literal["damaged", "language", "unclear"]


@dataclass(frozen=True)
class Word:
    """In a recording it lies between two times, and in a written text between two characters."""

    start: float
    end: float
    word: str
    # Only on a word that caused a flag, or is a swear word.
    categories: list[str] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Moment:
    start: float
    end: float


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
    # Both are None from a model with no categories: the score of each, and those above their own thresholds.
    categories: dict[str, float] | None = field(default=None, hash=False)
    detected: list[str] | None = field(default=None, hash=False)
    # Where a policy flags it, whatever the model's score: the categories to blame, or `phrase`.
    banned: list[str] | None = field(default=None, hash=False)
    # One for each of `text.split()`.
    words: list[Word] | None = field(default=None, hash=False)
    # Only in a stream: True on a look at speech that has not ended, which a later segment will cover again.
    early: bool | None = None
    # True on an early flag that is given again, as not toxic, because no final flag covers it.
    withdrawn: bool | None = None
    # Only on a toxic segment, from a model that scores frames: where in it the model heard that.
    moments: list[Moment] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class TextResult:
    """Of a written text. The fields are as a segment's."""

    text: str
    score: float
    toxic: bool
    categories: dict[str, float] | None
    detected: list[str] | None
    banned: list[str] | None
    words: list[Word]


@dataclass(frozen=True)
class Unchecked:
    """A stretch that could not be judged. Its times, channel and track are as a segment's."""

    start: float
    end: float
    reason: Reason
    channel: int | None = None
    track: int | None = None


Span = Segment | Unchecked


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
    # It follows from the rest. With no default, the service's OpenAPI would leave it out.
    verdict: Verdict = field(init=False, default="review")
    # As a segment's, for the whole recording.
    categories: dict[str, float] | None = None
    detected: list[str] | None = None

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


def independent(categories: Sequence[str]) -> list[str]:
    """Those that are not exclusive classes, of which even harmless speech has one."""
    classes = {place for places in exclusive_classes(categories).values() for place in places}
    return [name for place, name in enumerate(categories) if place not in classes]


def as_json(value: Any) -> Any:
    """A result or a failure as plain data, without the fields that do not apply."""
    if isinstance(value, list):
        return [as_json(each) for each in value]
    if isinstance(value, Result | Failure | Segment | Unchecked | Channel | Word | Moment | TextResult):
        named = ((each.name, getattr(value, each.name)) for each in fields(value))
        return {name: as_json(each) for name, each in named if each is not None}
    return value


def rounded(score: float) -> float:
    return round(float(score), _DECIMALS)


def pooled(scores: ArrayLike, power: float) -> float:
    """The score of a recording: that whose odds are the power mean of its segments' odds.

    The highest score would grow with the length, until every long recording was toxic. A mean does not,
    and since odds have no upper bound, one clear insult still outweighs hundreds of harmless segments.
    """
    if not len(odds := log_odds(scores)):
        return 0.0
    mean = (np.logaddexp.reduce(power * odds) - np.log(len(odds))) / power
    return rounded(1 / (1 + np.exp(-mean)))
