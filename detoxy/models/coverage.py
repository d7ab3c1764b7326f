"""Finding the speech that a recogniser's tokens do not account for, from their times and the VAD."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from detoxy.audio.segmenter import Speech, frames_in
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
    # The number of tokens that were said before it.
    tokens: int
    # Seconds of speech that they cannot account for.
    excess: float


def _is_spoken(piece: str) -> bool:
    # A token may hold only some bytes of a letter.
    return any(each.isalnum() or each == "\ufffd" for each in piece)


def _duration(piece: str) -> float:
    return _TOKEN + sum(_DIGIT if each.isdigit() else _LETTER * len(each.encode()) for each in piece.strip())


def _weakest(speech: Speech, start: float) -> int:
    count = len(speech.probabilities)
    first = min(max(frames_in(start), 0), count - 1)
    return speech.weakest(first, min(first + frames_in(_SEARCH), count))


def _runs(speech: Speech, start: float, stop: float) -> list[float]:
    """The seconds of each run of speech between two times. The first and last touch them, and may be 0."""
    voiced = speech.voiced[frames_in(start) : frames_in(stop)]
    edges = np.flatnonzero(np.diff(np.r_[True, voiced, True].astype(int)))
    return [int(frames) * FRAME_SECONDS for frames in np.diff(np.r_[0, edges, len(voiced)])[::2]]


def _after_each_token(
    speech: Speech, pieces: Sequence[str], times: Sequence[float], ended: bool
) -> Iterator[Gap]:
    count, end = len(speech.probabilities), len(pieces)
    # Punctuation is read from a pause, or from whatever was skipped.
    spoken = [at for at, piece in enumerate(pieces) if _is_spoken(piece)]
    for at, following in pairwise([-1, *spoken, end]):
        start = times[at] if at >= 0 else 0.0
        stop = times[following] if following < end else count * FRAME_SECONDS
        own = _duration(pieces[at]) + _LENGTHENING * (following > at + 1) if at >= 0 else 0.0
        # The first word of a clause is read from where speech resumes, even if a turn is skipped there.
        opens = at >= 0 and following < end and (at == 0 or not _is_spoken(pieces[at - 1]))
        runs = _runs(speech, start, stop)
        # No word reaches over a pause, so speech that pauses cut off from both words is neither's.
        apart = runs[0 if opens and following == at + 1 else 1 : -1]
        excess = max(sum(runs) - own, sum(apart))
        if following == end and not ended:
            excess = max(excess, min(stop - start - own, _LEAST_EXCESS))
        if excess < _LEAST_EXCESS:
            continue
        if opens:
            first, last = _weakest(speech, start - 2 * _SEARCH / 3), _weakest(speech, stop - own)
            yield Gap(first if at else 0, last, at, excess)
        else:
            after = min(own, runs[0] + _SEARCH / 2) if apart else own
            first = _weakest(speech, start + after - _SEARCH / 2) if at >= 0 else 0
            last = _weakest(speech, stop - _SEARCH) if following < end else count
            yield Gap(first, last, following, excess)


def find_gaps(speech: Speech, pieces: Sequence[str], times: Sequence[float], ended: bool) -> list[Gap]:
    """In order and apart. `pieces` are the tokens as text, and `ended` is false if they were cut short."""
    gaps: list[Gap] = []
    for gap in _after_each_token(speech, pieces, times, ended):
        if gaps and (gaps[-1].tokens == gap.tokens or gaps[-1].last > gap.first):
            before = gaps.pop()
            gap = Gap(before.first, max(before.last, gap.last), before.tokens, before.excess + gap.excess)
        if gap.last > gap.first:
            gaps.append(gap)
    return gaps
