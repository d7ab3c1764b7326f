"""Words on one channel that the others carry too, as crosstalk or an echo.

Each side of a call is covered by itself, so that the other side's words stay. But what leaks from one to
the other may be too faint for the recogniser, and still be understood.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.cover import Cover
from detoxy.audio.damage import Damage
from detoxy.detection.inputs import Input

# An echo is up to this many seconds late, and is found by that much of the words.
_LATEST, _ENOUGH = 0.5, 2.0
# The correlation of waveforms from which a channel carries the words.
_ALIKE = 0.4


def _leaks(cover: Cover, sound: Samples) -> Iterator[Cover]:
    """`sound` has all channels, from the start of the cover on."""
    length = min(round(min(cover.end - cover.start, _ENOUGH) * SAMPLE_RATE), len(sound))
    if not (cover.channel and length):
        return
    centred = (sound - sound.mean(0)).astype(np.float64)
    own, size = centred[:length, cover.channel - 1], len(sound) + length
    spectra = np.fft.rfft(centred, size, axis=0) * np.fft.rfft(own, size).conj()[:, None]
    products = np.fft.irfft(spectra, size, axis=0)[: min(len(sound) - length, int(_LATEST * SAMPLE_RATE)) + 1]
    totals = np.pad(np.square(centred).cumsum(0), ((1, 0), (0, 0)))
    energies = (totals[length:] - totals[:-length])[: len(products)]
    likeness = abs(products) / np.sqrt(energies * (own @ own) + 1e-12)
    for channel in np.flatnonzero(likeness.max(0) > _ALIKE).tolist():
        if channel + 1 != cover.channel:
            delay = int(likeness[:, channel].argmax()) / SAMPLE_RATE
            start, end = round(cover.start + delay, 3), round(cover.end + delay, 3)
            yield replace(cover, start=start, end=end, muted=True, channel=channel + 1, reasons=["echo"])


def _in_track(recording: Input, track: int | None, covers: deque[Cover]) -> Iterator[Cover]:
    held = np.zeros((0, recording.describe(track and track - 1).channels), np.float32)
    first, wanted = 0, int((_ENOUGH + _LATEST) * SAMPLE_RATE)
    for block in recording.play(track and track - 1):
        if not covers:
            return
        if isinstance(block, Damage):
            continue
        held = np.concatenate([held, block])
        while covers and (at := int(covers[0].start * SAMPLE_RATE) - first) + wanted <= len(held):
            yield from _leaks(covers.popleft(), held[at : at + wanted])
        first, held = first + max(len(held) - wanted, 0), held[-wanted:]
    for cover in covers:
        yield from _leaks(cover, held[int(cover.start * SAMPLE_RATE) - first :])


def with_leaks(recording: Input, covers: Sequence[Cover]) -> list[Cover]:
    """`covers` are in order of their start, and so is the result."""
    sided, leaks = [each for each in covers if each.channel], list[Cover]()
    for track in {each.track for each in sided}:
        leaks += _in_track(recording, track, deque(each for each in sided if each.track == track))
    return sorted([*leaks, *covers], key=lambda each: each.start)
