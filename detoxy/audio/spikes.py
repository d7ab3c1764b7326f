"""Removing the few huge samples that a fault leaves in a file of floats.

A resampler would ring with one for hundreds of samples, and scaling by it would leave the rest silent.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from detoxy.audio import Samples

# Lossy codecs overshoot 1 by a little. Floats may also be on the scale of integers of up to 32 bits.
_OVERSHOOT, _LOUDEST = 2.0, 2.0**32
# A spike is this many times louder than all but a few samples.
_TIMES, _FEW = 16, 32


def without_spikes(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Blocks of shape (time, channel), with each spike replaced by what its neighbours suggest."""
    level = 0.0
    for block in blocks:
        if not len(block) or max(block.max(), -block.min()) <= _OVERSHOOT:
            yield block
            continue
        sizes = abs(block)
        peaks = np.where(sizes > _LOUDEST, 0, sizes).max(axis=1)
        rank = len(peaks) - 1 - min(_FEW, len(peaks) // 2)
        level = max(level, float(np.partition(peaks, rank)[rank]))
        spikes = sizes > np.clip(_TIMES * level, _OVERSHOOT, _LOUDEST)
        yield _bridged(block, spikes) if spikes.any() else block


def _bridged(block: Samples, spikes: np.ndarray) -> Samples:
    block = np.where(spikes, np.float32(0), block)
    for channel, bad in zip(block.T, spikes.T, strict=True):
        if not bad.all():
            channel[bad] = np.interp(np.flatnonzero(bad), np.flatnonzero(~bad), channel[~bad])
    return block
