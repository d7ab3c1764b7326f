"""Outputs that appear whole or not at all, and long jobs cut into parts that survive a kill."""

import errno
import itertools
import json
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from detoxy.errors import UserError

T = TypeVar("T")
_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def remove(path: Path) -> None:
    """Delete a file, a link or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def move_aside(path: Path) -> Path:
    """Rename a file or folder to the first of `<name>.old1`, `.old2` and so on that is free."""
    names = (path.with_name(f"{path.name}.old{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def lack_of_room(error: BaseException | None) -> str | None:
    """The system's words, if a full disk or quota is behind `error`. torch and safetensors wrap them."""
    if error is None:
        return None
    return next((words for words in _NO_ROOM if words in str(error)), None) or lack_of_room(error.__context__)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name, so that the next attempt clears what a killed one left.
    scratch = path.with_name(f".{path.name}.partial")
    remove(scratch)
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        os.replace(scratch, path)
    except Exception as error:
        if reason := lack_of_room(error):
            kept = "; the last one is kept" if path.exists() else ""
            raise UserError(f"cannot write {path.absolute()}: {reason}{kept}") from error
        raise
    finally:
        remove(scratch)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, value: Any) -> None:
    write_lines(path, [json.dumps(value, indent=2, allow_nan=False)])


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@dataclass(frozen=True)
class Shard:
    """Task `number` of `count` in an array job, counted from 1."""

    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        number, count = map(int, text.split("/"))
        if not 1 <= number <= count:
            raise ValueError(text)
        return cls(number, count)


def part_size(items: int) -> int:
    """Items in a part: enough parts to share among tasks, and none that takes more than minutes."""
    return min(max(math.ceil(items / 128), 32), 2000)


def pending_parts(items: Sequence[T], folder: Path, shard: Shard) -> Iterator[tuple[Path, Sequence[T]]]:
    """Yield this task's unfinished runs of `items`, each with the file whose existence marks it done.

    The runs depend on the items alone, so neither results nor resuming depend on the number of tasks.
    """
    size = part_size(len(items))
    folder.mkdir(parents=True, exist_ok=True)
    for start in range((shard.number - 1) * size, len(items), shard.count * size):
        part = folder / f"{start // size:06d}.part"
        if not part.exists():
            yield part, items[start : start + size]


def gather_parts(folder: Path, target: Path) -> None:
    """Join the parts in `folder` in order. Parts of sorted items give a sorted file."""
    with atomic(target) as scratch, scratch.open("wb") as stream:
        for part in sorted(folder.glob("*.part")):
            stream.write(part.read_bytes())
