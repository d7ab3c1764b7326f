"""Finding the speech that a recogniser's tokens do not account for, from their times and the VAD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detoxy.audio.segmenter import SpeechSegment, frames_in
from detoxy.audio.vad import FRAME_SECONDS

# The seconds that a token may take to say: for itself, for each byte of its letters, and for each digit.
_TOKEN, _LETTER, _DIGIT = 0.2, 0.06, 0.3
# The last word of a clause is drawn out.
_LENGTHENING = 0.15
# So much speech beyond that may be a skipped phrase, such as "you idiot".
_LEAST_EXCESS = 0.3
# A gap's ends are put at the weakest sound within this many seconds.
_SEARCH = 0.3


@dataclass(frozen=True)
class Gap:
    """The frames from `first` up to `last`."""

    first: int
    last: int
    # The number of tokens that come before it.
    tokens: int
    # Seconds of speech that they cannot account for.
    excess: float


def is_spoken(token: str) -> bool:
    # A token may hold only some bytes of a letter.
    return any(each.isalnum() or each == "\ufffd" for each in token)


def _duration(token: str) -> float:
    return _TOKEN + sum(_DIGIT if each.isdigit() else _LETTER * len(each.encode()) for each in token.strip())


def _weakest(segment: SpeechSegment, start: float) -> int:
    count = len(segment.probabilities)
    first = min(max(frames_in(start), 0), count - 1)
    return segment.weakest(first, min(first + frames_in(_SEARCH), count))


def _runs(segment: SpeechSegment, start: float, stop: float) -> list[float]:
    """The seconds of each run of speech between two times. The first and last touch them, and may be 0."""
    voiced = segment.voiced[frames_in(start) : frames_in(stop)]
    edges = np.flatnonzero(np.diff(np.r_[True, voiced, True].astype(int)))
    return [int(frames) * FRAME_SECONDS for frames in np.diff(np.r_[0, edges, len(voiced)])[::2]]


def _after_each_token(
    segment: SpeechSegment, tokens: Sequence[str], times: Sequence[float], ended: bool
) -> Iterator[Gap]:
    count, end = len(segment.probabilities), len(tokens)
    # Punctuation gets the time of a pause, or of whatever was skipped.
    spoken = [at for at, token in enumerate(tokens) if is_spoken(token)]
    for at, following in pairwise([-1, *spoken, end]):
        start = times[at] if at >= 0 else 0.0
        stop = times[following] if following < end else count * FRAME_SECONDS
        own = _duration(tokens[at]) + _LENGTHENING * (following > at + 1) if at >= 0 else 0.0
        # The first word of a clause is timed where speech resumes, even if a turn is skipped there.
        opens = at >= 0 and following < end and (at == 0 or not is_spoken(tokens[at - 1]))
        runs = _runs(segment, start, stop)
        # No word reaches over a pause, so speech that pauses cut off from both words is neither's.
        apart = runs[0 if opens and following == at + 1 else 1 : -1]
        excess = max(sum(runs) - own, sum(apart))
        if following == end and not ended:
            excess = max(excess, min(stop - start - own, _LEAST_EXCESS))
        if excess < _LEAST_EXCESS:
            continue
        if opens:
            first, last = _weakest(segment, start - 2 * _SEARCH / 3), _weakest(segment, stop - own)
            yield Gap(first if at else 0, last, at, excess)
        else:
            after = min(own, runs[0] + _SEARCH / 2) if apart else own
            first = _weakest(segment, start + after - _SEARCH / 2) if at >= 0 else 0
            last = _weakest(segment, stop - _SEARCH) if following < end else count
            yield Gap(first, last, following, excess)


def find_gaps(
    segment: SpeechSegment, tokens: Sequence[str], times: Sequence[float], ended: bool
) -> list[Gap]:
    """In order and apart. `tokens` are given as text, and `ended` is false if they were cut short."""
    gaps: list[Gap] = []
    for gap in _after_each_token(segment, tokens, times, ended):
        if gaps and (gaps[-1].tokens == gap.tokens or gaps[-1].last > gap.first):
            before = gaps.pop()
            gap = Gap(before.first, max(before.last, gap.last), before.tokens, before.excess + gap.excess)
        if gap.last > gap.first:
            gaps.append(gap)
    return gaps
