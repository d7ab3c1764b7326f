"""When each word is said, from the times of a recogniser's tokens."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

from detoxy.audio.segmenter import OFFSET, SpeechSegment
from detoxy.audio.vad import FRAME_SECONDS
from detoxy.models.coverage import is_spoken
from detoxy.models.hypothesis import TimedWord

# The seconds that a token may last: for itself, and for each letter. A digit is a word of several.
_TOKEN, LETTER_SECONDS, _DIGIT_LETTERS = 0.25, 0.06, 5
# A word ends this long before the next begins, or before its sound has faded by that many decibels.
# They were chosen against a CTC alignment, on other speech than benchmarks/words.py reports on.
_BETWEEN, _FADING, _DECIBELS = 0.04, 0.08, 25
_SHORTEST = 0.02


def word_runs(units: Sequence[str]) -> Iterator[range]:
    """The places of each word's tokens, given as text. A word begins with a space."""
    starts = [at for at, unit in enumerate(units) if not at or unit[:1].isspace()]
    return (range(*pair) for pair in pairwise([*starts, len(units)]))


def _end(segment: SpeechSegment, start: float, last: float, stop: float) -> float:
    """Of a word whose last token begins at `last`, and which cannot go on after `stop`."""
    first, own, final = (int(time / FRAME_SECONDS) for time in (start, last, max(stop, last)))
    final = min(final + 1, len(segment.probabilities), len(segment.powers))
    if own < final:
        is_loud = segment.powers[own:final] > segment.powers[first:final].max() - _DECIBELS
        if len(heard := np.flatnonzero(is_loud & (segment.probabilities[own:final] > OFFSET))):
            stop = min(stop, (own + int(heard[-1]) + 1) * FRAME_SECONDS - _FADING)
    return max(stop, last + _SHORTEST)


def attended_spans(
    segment: SpeechSegment, tokens: Sequence[str], times: Sequence[float]
) -> Iterator[tuple[range, float, float]]:
    """Each word's tokens, start and end.

    Whisper attends to where a token begins, so only the sound can say where a word ends before a pause.
    """
    for run in word_runs(tokens):
        # Punctuation gets the time of a pause.
        spoken = [at for at in run if is_spoken(tokens[at])] or [run[0]]
        following = times[run.stop] if run.stop < len(tokens) else segment.end - segment.start
        letters = sum(_DIGIT_LETTERS if each.isdigit() else 1 for each in tokens[spoken[-1]].strip())
        start, last = times[spoken[0]], times[spoken[-1]]
        stop = min(following - _BETWEEN, last + _TOKEN + LETTER_SECONDS * letters)
        yield run, segment.start + start, segment.start + _end(segment, start, last, stop)


def words_of(text: str, timed: Sequence[TimedWord], start: float, end: float) -> list[TimedWord]:
    """A word for each of `text.split()`, between `start` and `end`.

    `timed` was spelt word by word, and so may differ: a number may be written out, or a full stop be gone.
    """
    words, found = text.split(), []
    matcher = SequenceMatcher(None, [each.word for each in timed], words, autojunk=False)
    for _, first, last, own_first, own_last in matcher.get_opcodes():
        if last - first == own_last - own_first:
            spans = [(each.start, each.end) for each in timed[first:last]]
        else:
            # They share the time of what they replace or, with none, of their neighbour.
            over = timed[first:last] or timed[max(first - 1, 0) : first + 1] or [TimedWord(start, end, "")]
            spans = list(
                pairwise(np.linspace(over[0].start, over[-1].end, own_last - own_first + 1).tolist())
            )
        for (begins, ends), word in zip(spans, words[own_first:own_last], strict=True):
            begins = max(min(begins, end - _SHORTEST), start)
            found.append(TimedWord(begins, min(max(ends, begins + _SHORTEST), end), word))
    return found
