"""Progress bars that suit a terminal and a job's log alike."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], title: str, total: int | None = None, in_logs: bool = True) -> "tqdm[T]":
    on_terminal = sys.stderr.isatty()
    return tqdm(
        items,
        title,
        total,
        leave=not on_terminal,
        ncols=None if on_terminal else 80,
        mininterval=0.2 if on_terminal else 3,
        disable=not (on_terminal or in_logs),
    )
