"""Cutting a recording of any length at its pauses, in constant memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.voice import FRAME, voice_activity

LONGEST_SECONDS = 20
# Speech starts above the first probability, and goes on until it falls below the second.
_ONSET, _OFFSET = 0.5, 0.35
# The rest are in frames of 32 ms.
_LONGEST = LONGEST_SECONDS * SAMPLE_RATE // FRAME
# Kept on each side of the speech, whose first and last sounds are often too soft to be detected.
_MARGIN = 8
# Less speech than this is a click or a breath.
_LEAST_SPEECH = 4
# A pause ends a piece once the product of their lengths reaches this: 0.75 s after 2 s, 0.3 s after 5 s.
# So a short phrase keeps the words that give it its sense, and a long one is ended at the first chance.
_PAUSE_BY_LENGTH, _SHORTEST_PAUSE, _LONGEST_PAUSE = 1500, 5, 25

Activity = Iterable[tuple[Samples, NDArray[np.float32]]]


@dataclass(frozen=True)
class Piece:
    # In seconds from the start of the recording.
    start: float
    end: float
    samples: Samples


def split(blocks: Iterable[Samples]) -> Iterator[Piece]:
    """The speech in a recording, in order, as pieces that do not overlap and last at most 20 s."""
    return split_by(voice_activity(blocks))


def split_by(activity: Activity) -> Iterator[Piece]:
    runs, first, length = iter(activity), [], 0
    for run in runs:
        first.append(run)
        if (length := length + len(run[0])) > _LONGEST * FRAME:
            yield from _cut(chain(first, runs))
            return
    # A short recording is an utterance such as models are trained and tested on. It is heard whole,
    # and only its times are narrowed to the speech.
    if spoken := list(_cut(first)):
        yield Piece(spoken[0].start, spoken[-1].end, np.concatenate([samples for samples, _ in first]))


class _Held:
    """The frames that may yet belong to a piece."""

    def __init__(self) -> None:
        self.first = 0
        self.frames: list[Samples] = []
        self.chances: list[float] = []

    def drop(self, count: int) -> None:
        self.first += count
        del self.frames[:count], self.chances[:count]

    def take(self, count: int) -> Iterator[Piece]:
        """Drop the first frames, which are a piece if they hold speech."""
        if sum(chance >= _OFFSET for chance in self.chances[:count]) >= _LEAST_SPEECH:
            samples, start = np.concatenate(self.frames[:count]), self.first * FRAME
            yield Piece(start / SAMPLE_RATE, (start + len(samples)) / SAMPLE_RATE, samples)
        self.drop(count)

    def weakest(self) -> int:
        """Where speech without a pause is best cut: in its second half, where it is least like speech."""
        smooth = np.convolve(self.chances, np.ones(3), "valid")
        return _LONGEST // 2 + 1 + int(smooth[_LONGEST // 2 :].argmin())


def _cut(activity: Activity) -> Iterator[Piece]:
    held, speaking, pause = _Held(), False, 0
    for samples, chances in activity:
        for number, chance in enumerate(chances.tolist()):
            held.frames.append(samples[number * FRAME : (number + 1) * FRAME])
            held.chances.append(chance)
            speaking |= chance >= _ONSET
            if not speaking:
                held.drop(max(len(held.frames) - _MARGIN, 0))
                continue
            pause = pause + 1 if chance < _OFFSET else 0
            length = len(held.frames) - pause
            if pause >= _LONGEST_PAUSE or (pause >= _SHORTEST_PAUSE and pause * length >= _PAUSE_BY_LENGTH):
                # Half of a short pause is left for the next piece.
                yield from held.take(length + min(pause // 2, _MARGIN))
                speaking, pause = False, 0
            elif len(held.frames) == _LONGEST:
                yield from held.take(length + pause // 2 if pause else held.weakest())
                pause -= pause // 2
    if speaking:
        yield from held.take(len(held.frames) - max(pause - _MARGIN, 0))
