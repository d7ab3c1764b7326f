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
# A channel with less than this share of the loudest one's energy is taken to have nothing to be masked.
_AUDIBLE = 1e-4
# Microphones in a room, and the rear channels of a mix, are up to this many frames apart.
_ROOM_FRAMES = 1
# An echo comes up to this many frames late, or half a second, and has at most that part of the energy.
_ECHO_FRAMES, _ECHO_LOSS = 16, 4
# From 5.1 on, music and effects have channels of their own, left out of the mix where they mask speech.
_SURROUND = 6


def _at(marks: NDArray[np.bool_], windows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """A file that is still being recorded has windows that were not there when it was compared."""
    found = np.zeros((len(windows), marks.shape[1]), bool)
    found[windows < len(marks)] = marks[windows[windows < len(marks)]]
    return found


@dataclass(frozen=True)
class Comparison:
    # Whether a mix would put speech over other speech, or the two sides of a call under one name.
    differ: bool
    # By window and channel: where it only repeats a louder channel, as an echo does.
    copies: NDArray[np.bool_]
    # Likewise: where it has no speech, and would mask that of another.
    masking: NDArray[np.bool_]

    def unmasked(self, block: Samples, start: int) -> Samples:
        """A block of shape (time, channel) that begins at sample `start`, without what would mask speech."""
        windows = np.arange(start, start + len(block)) // _WINDOW
        return np.where(_at(self.masking, windows), np.float32(0), block) if self.masking.any() else block

    def is_copy(self, passage: Passage, channel: int) -> bool:
        """Whether all its speech is. The tail of an echo or a room may hang over into one more window."""
        frames = [
            frames_in(part.start) + np.flatnonzero(part.voiced | (not part.voiced.any()))
            for part in passage.parts
        ]
        copied = _at(self.copies, np.concatenate(frames) // _WINDOW_FRAMES)[:, channel]
        return bool(copied.any() and (~copied).sum() < _VOICED_FRAMES // 2)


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


def _correlations(rows: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.float64]:
    """Of each row of a matrix with each row of another. Their means are 0. Zeros are like nothing."""
    norms = [np.linalg.norm(each, axis=-1).astype(np.float64) + 1e-30 for each in (rows, others)]
    return np.asarray(rows @ others.swapaxes(-1, -2) / norms[0][..., None] / norms[1][..., None, :])


def _by_window(energies: NDArray[np.float64]) -> NDArray[np.float64]:
    """From channel, frame and band to window, channel, frame and band."""
    return energies.reshape(len(energies), -1, _WINDOW_FRAMES, energies.shape[2]).swapaxes(0, 1)


def _likeness(energies: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """By window, channel of the first and channel of the second."""
    shapes = []
    for each in (energies, others):
        levels = np.log(each + _FLOOR * each.max((2, 3), keepdims=True) + 1e-14)
        shapes.append((levels - levels.mean(2, keepdims=True)).reshape(*each.shape[:2], -1))
    return _correlations(*shapes)


def _compare(energies: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The likeness by window and pair of channels, and the copies by window and channel.

    `energies` begins with the frames that an echo at the start may repeat.
    """
    own, is_other = _by_window(energies[:, _ECHO_FRAMES:]), ~np.eye(len(energies), dtype=bool)
    loudness, likenesses, copies = own.sum((2, 3)), [], np.zeros(own.shape[:2], bool)
    for delay in range(_ECHO_FRAMES + 1):
        earlier = _by_window(energies[:, _ECHO_FRAMES - delay : energies.shape[1] - delay])
        likenesses.append(_likeness(own, earlier))
        is_softer = loudness[..., None] * (_ECHO_LOSS if delay else 1) < earlier.sum((2, 3))[:, None]
        copies |= ((likenesses[-1] > _COPY) & is_softer & is_other).any(2)
    likeness = np.max(likenesses[: _ROOM_FRAMES + 1], axis=0)
    return np.maximum(likeness, likeness.swapaxes(1, 2)), copies


def _voiced(
    run: Samples, asked: NDArray[np.bool_], identical: NDArray[np.bool_], vads: list[Vad]
) -> NDArray[np.bool_]:
    """By window and channel, for those `asked` about. The VAD is spared silence and identical channels."""
    voiced = np.zeros((run.shape[1] // _WINDOW, len(run)), bool)
    for channel in np.flatnonzero(asked & identical.diagonal()):
        if (first := (asked & identical[channel]).argmax()) < channel:
            voiced[:, channel] = voiced[:, first]
        else:
            frames = vads[channel].push(run[channel]).probabilities >= ONSET
            voiced[:, channel] = frames.reshape(len(voiced), -1).sum(1) >= _VOICED_FRAMES
    return voiced


def compare_channels(blocks: Iterable[Samples], channels: int) -> Comparison:
    """`blocks` have the shape (time, channel)."""
    vads = [Vad() for _ in range(channels)]
    before = band_energies(np.zeros((channels, _ECHO_FRAMES, FRAME), np.float32))
    # Whether the row's channel ever has speech that the column's lacks.
    lacks = np.zeros((channels, channels), bool)
    # For each run, by window: the channels that have speech, are copies, and would mask speech.
    marks = [np.zeros((3, 0, channels), bool)]
    for run in _runs(blocks):
        centred = run - run.mean(1, keepdims=True)
        identical = abs(_correlations(centred, centred)) > _IDENTICAL
        marks.append(own := np.zeros((3, run.shape[1] // _WINDOW, channels), bool))
        if identical.all():
            own[1] = np.arange(channels) != centred.var(1).argmax()
            continue
        frames = band_energies(centred.reshape(channels, -1, FRAME))
        likeness, own[1] = _compare(np.concatenate([before, frames], 1))
        before, loudness = frames[:, -_ECHO_FRAMES:], _by_window(frames).sum((2, 3))
        unlike = likeness < _DIFFERENT
        is_audible = loudness > _AUDIBLE * loudness.max(1, keepdims=True)
        masks = unlike & is_audible[..., None] & (loudness[:, None] > _MASKING * loudness[..., None])
        # The VAD is most of the work, and is asked only about channels on which its answer could tell.
        asked = (unlike.any(0) & ~lacks | masks.any(0) | masks.any(0).T).any(1)
        own[0] = _voiced(run, asked, identical, vads)
        lacks |= (own[0, ..., None] & unlike).any(0)
        own[2] = (own[0, ..., None] & masks).any(1)
    voiced, copies, masking = np.concatenate(marks, 1)
    differ = (lacks & lacks.T).any() or (channels < _SURROUND and masking.any())
    # A phrase may begin or end in a window that has too little of it to count.
    return Comparison(bool(differ), copies, _widened(masking) & ~_widened(voiced))


def _widened(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(marks, ((1, 1), (0, 0)))
    return np.asarray(padded[:-2] | marks | padded[2:])
