"""Changing the rate of a stream of blocks."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import soxr

from detoxy.audio import Samples
from detoxy.audio.damage import Damage

# A header outside these is damaged, and resampling by it could fill the memory.
LOWEST_RATE, HIGHEST_RATE = 1000, 768000


def resample(stream: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    if rate == new_rate:
        yield from stream
        return
    resampler = None
    for block in stream:
        resampler = resampler or soxr.ResampleStream(rate, new_rate, math.prod(block.shape[1:]))
        yield resampler.resample_chunk(block)
    if resampler:
        yield resampler.resample_chunk(block[:0], last=True)


def resample_around(
    stream: Iterable[Samples | Damage], rate: int, new_rate: int
) -> Iterator[Samples | Damage]:
    """`resample`, with the damage passed through."""
    damage: deque[Damage] = deque()

    def sound() -> Iterator[Samples]:
        for block in stream:
            if isinstance(block, Damage):
                damage.append(block)
            else:
                yield block

    for block in resample(sound(), rate, new_rate):
        while damage:
            yield damage.popleft()
        yield block
    yield from damage
