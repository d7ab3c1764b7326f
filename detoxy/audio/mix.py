"""Mixing channels down to mono."""

from detoxy.audio import Samples


def mix_down(block: Samples) -> Samples:
    """A block of shape (time, channel) as mono."""
    mono: Samples = block.mean(axis=1)
    return mono
