"""A run plans again after each script that has worked, but need not look at all of the user's data again."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])
_clearers: list[Callable[[], None]] = []


def once_a_run(function: F) -> F:
    """Keep a function's results until the run ends, or a user's own script may have changed the data."""
    cached = cache(function)
    _clearers.append(cached.cache_clear)
    return cast(F, cached)


def forget() -> None:
    for clear in _clearers:
        clear()
