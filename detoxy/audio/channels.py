"""Whether the channels of a recording carry different speech, as the sides of a call do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detoxy.audio import Samples
from detoxy.audio.segmenter import ONSET, Passage, frames_in
from detoxy.audio.vad import FRAME, Vad, band_energies

# Channels are compared in windows of about a second, a run of windows at a time.
_WINDOW_FRAMES, _RUN_WINDOWS = 32, 8
_WINDOW = _WINDOW_FRAMES * FRAME
# A window holds speech if this many of its frames do.
_VOICED_FRAMES = 8
# Correlations of two channels' spectrograms. Two microphones in a room stay above the first, and two speakers
# fall below it. Above the second, one channel has nothing that the other lacks.
_DIFFERENT, _COPY = 0.45, 0.85
# The correlation of waveforms that differ only in level or sign.
_IDENTICAL = 0.999
# A spectrogram is floored at this share of its peak, so that the noise in its pauses does not count.
_FLOOR = 1e-3
# Other sound with this share of the energy of speech would mask it in a mix.
_MASKING = 0.1
# From 5.1 on, music and effects have channels of their own, and are balanced to be heard in one mix.
_SURROUND = 6


@dataclass(frozen=True)
class Comparison:
    # Whether a mix would put speech over other speech, or the two sides of a call under one name.
    differ: bool
    # By window and channel: where it only repeats a louder channel, as an echo does.
    copies: NDArray[np.bool_]

    def is_copy(self, passage: Passage, channel: int) -> bool:
        frames = [
            frames_in(part.start) + np.flatnonzero(part.voiced | (not part.voiced.any()))
            for part in passage.parts
        ]
        return bool(self.copies[np.concatenate(frames) // _WINDOW_FRAMES, channel].all())


def _runs(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Whole windows, of shape (channel, time). Silence makes up the last."""
    held: list[Samples] = []
    length = _RUN_WINDOWS * _WINDOW
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= length:
            joined = np.concatenate(held)
            whole = len(joined) // length * length
            yield from (np.ascontiguousarray(joined[at : at + length].T) for at in range(0, whole, length))
            held = [joined[whole:]]
    if rest := sum(map(len, held)):
        yield np.pad(np.concatenate(held).T, ((0, 0), (0, -rest % _WINDOW)))


def _correlations(rows: NDArray[np.floating]) -> NDArray[np.float64]:
    """Between the rows of each matrix, whose means are 0. A row of zeros is like no other."""
    products = (rows @ rows.swapaxes(-1, -2)).astype(np.float64)
    norms = np.sqrt(np.diagonal(products, axis1=-2, axis2=-1)) + 1e-30
    return np.asarray(products / norms[..., None] / norms[..., None, :])


def _likeness(energies: NDArray[np.float64]) -> NDArray[np.float64]:
    """By window, channel and channel, from energies by window, channel, frame and band."""
    levels = np.log(energies + _FLOOR * energies.max((2, 3), keepdims=True) + 1e-14)
    changes = levels - levels.mean(2, keepdims=True)
    return _correlations(changes.reshape(*changes.shape[:2], -1))


def compare_channels(blocks: Iterable[Samples], channels: int) -> Comparison:
    """`blocks` have the shape (time, channel)."""
    vads = [Vad() for _ in range(channels)]
    # Whether the row's channel ever has speech that the column's lacks, and whether that would mask it.
    lacks, masks = np.zeros((2, channels, channels), bool)
    copies: list[NDArray[np.bool_]] = [np.zeros((0, channels), bool)]
    for run in _runs(blocks):
        count, centred = run.shape[1] // _WINDOW, run - run.mean(1, keepdims=True)
        identical = abs(_correlations(centred)) > _IDENTICAL
        if identical.all():
            copies.append(np.tile(np.arange(channels) != centred.var(1).argmax(), (count, 1)))
            continue
        voiced = np.zeros((count, channels), bool)
        for channel in np.flatnonzero(identical.diagonal()):
            if (first := identical[channel].argmax()) < channel:
                voiced[:, channel] = voiced[:, first]
            else:
                frames = vads[channel].push(run[channel]).probabilities >= ONSET
                voiced[:, channel] = frames.reshape(count, -1).sum(1) >= _VOICED_FRAMES
        energies = band_energies(centred.reshape(channels, count, _WINDOW_FRAMES, FRAME)).swapaxes(0, 1)
        likeness, loudness = _likeness(energies), energies.sum((2, 3))
        unshared = voiced[..., None] & (likeness < _DIFFERENT)
        lacks |= unshared.any(0)
        masks |= (unshared & (loudness[:, None] > _MASKING * loudness[..., None])).any(0)
        ranks = np.argsort(-loudness, 1, kind="stable").argsort(1)
        copies.append(np.any((likeness > _COPY) & (ranks[:, None] < ranks[..., None]), axis=2))
    differ = (lacks & lacks.T).any() or (channels < _SURROUND and masks.any())
    return Comparison(bool(differ), np.concatenate(copies))
