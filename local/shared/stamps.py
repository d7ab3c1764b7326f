"""Hashes that change when a user's audio file appears, goes or is rewritten.

A wav.scp that cannot be read counts as empty: its faults are for a step to report.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from detoxy.datadir.tables import entries, named_files
from detoxy.errors import UserError
from detoxy.recipe.memo import once_a_run


def stamp(files: Iterable[tuple[str, str]]) -> str:
    """`files` are paths, each after the name that it goes by."""
    digest = hashlib.sha256()
    for name, path in files:
        with suppress(OSError, ValueError):
            status = os.stat(path)
            digest.update(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()


def _files(folder: Path, commands: bool) -> Iterator[tuple[str, str]]:
    with suppress(UserError, OSError, ValueError):
        for _, _, value in entries(folder / "wav.scp"):
            if value.endswith("|") == commands:
                yield from ((value, path) for path in named_files(folder, value))


@once_a_run
def of_files(folders: tuple[Path, ...]) -> str:
    return stamp(file for folder in folders for file in _files(folder, commands=False))


@once_a_run
def of_commands(folder: Path) -> str:
    return stamp(_files(folder, commands=True))
