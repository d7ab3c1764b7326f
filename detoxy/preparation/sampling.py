"""Seeded choices that depend on an item's name alone, never on its place in a file."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar

T = TypeVar("T")


def draw(*words: object) -> float:
    """A number in [0, 1) that is the same for the same words on every machine."""
    digest = hashlib.blake2b("\0".join(map(str, words)).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def cap(
    items: Sequence[T], limit: int | None, seed: int, name: Callable[[T], str] = attrgetter("id")
) -> list[T]:
    """At most `limit` items, in their order, with each `label` in proportion and none left out.

    A larger limit keeps everything that a smaller one kept, so work done on those items is reused.
    """
    if limit is None or len(items) <= limit:
        return list(items)
    strata: dict[object, list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        strata[getattr(item, "label", None)].append(place)
    queue = []
    for places in strata.values():
        drawn = heapq.nsmallest(limit, ((draw(seed, "cap", name(items[place])), place) for place in places))
        # Each label's turns are spread evenly, but its first comes at once.
        queue += [(rank and (rank + 0.5) / len(places), *item) for rank, item in enumerate(drawn)]
    return [items[place] for place in sorted(place for *_, place in sorted(queue)[:limit])]
