"""Mixing channels down to mono."""

from collections.abc import Iterable, Iterator

import numpy as np

from detoxy.audio import SAMPLE_RATE, Samples

# Two channels cancel if their sum has under this share of the power of their difference.
_CANCELLING = 0.1
# In less than this, two microphones in a room can seem to cancel by chance.
_SHORTEST_SECONDS = 0.1


def mix_down(block: Samples, rate: int = SAMPLE_RATE) -> Samples:
    """A block of shape (time, channel) as mono: the mean, with a channel in opposite phase turned over.

    The phase is judged for each second or so.
    """
    if block.shape[1] == 1:
        return block[:, 0]
    if len(block) >= _SHORTEST_SECONDS * rate:
        seconds = np.array_split(block, max(len(block) // rate, 1))
        signs = [_signs(second) for second in seconds]
        if np.min(signs) < 0:
            block = np.concatenate([second * sign for second, sign in zip(seconds, signs, strict=True)])
    mono: Samples = block.mean(axis=1)
    return mono


def _signs(block: Samples) -> Samples:
    """1 for each channel, or -1 for one that would cancel those before it."""
    channels = np.ascontiguousarray(block.T, np.float64)
    channels -= channels.mean(axis=1, keepdims=True)
    products = channels @ channels.T
    signs = np.ones(len(products), np.float32)
    for index in range(1, len(signs)):
        # Against each alone too, or a loud third channel would hide that two cancel.
        for others in (slice(index), *(slice(other, other + 1) for other in range(index))):
            power = signs[others] @ products[others, others] @ signs[others] + products[index, index]
            shared = 2 * signs[others] @ products[others, index]
            if power + shared < _CANCELLING * (power - shared):
                signs[index] = -1
                break
    return signs


def whole_seconds(blocks: Iterable[Samples], rate: int) -> Iterator[Samples]:
    """The same samples in blocks of at least a second, if there is one, for `mix_down` to judge."""
    held: list[Samples] = []
    ready, length = None, 0
    for block in blocks:
        held.append(block)
        if (length := length + len(block)) >= rate:
            if ready is not None:
                yield ready
            ready, held, length = held[0] if len(held) == 1 else np.concatenate(held), [], 0
    if rest := held if ready is None else [ready, *held]:
        yield rest[0] if len(rest) == 1 else np.concatenate(rest)
