"""What a recogniser makes of a stretch of sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# Seconds of speech. Less is never listed as unclear: it may be a cough or a laugh.
LEAST_UNCLEAR = 1.0


@dataclass(frozen=True)
class TimedWord:
    start: float
    end: float
    word: str


@dataclass(frozen=True)
class Hypothesis:
    # In seconds from the start of the stream.
    start: float
    end: float
    # Empty if the recogniser only made words up.
    text: str
    # Why the text may not be all that was said.
    doubt: Literal["unclear", "language"] | None = None
    language: str = "en"
    # One for each of `text.split()`, on the same clock.
    words: Sequence[TimedWord] = ()
