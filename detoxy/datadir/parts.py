"""A task's share of a table that may be too long to hold in memory."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from detoxy.files import Shard, pending_parts

T = TypeVar("T")


def pending_rows(
    rows: Callable[[], Iterator[T]], folder: Path, shard: Shard
) -> Iterator[tuple[Path, list[T]]]:
    """`files.pending_parts` for a stream, which `rows` starts: once to count it, and once to cut it."""
    count = sum(1 for _ in rows())
    stream, position = rows(), 0
    for part, numbers in pending_parts(range(count), folder, shard):
        yield part, list(islice(stream, numbers[0] - position, numbers[-1] + 1 - position))
        position = numbers[-1] + 1
