"""Kaldi's tables: on each line a key, white space, and a value that may be empty."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from detoxy.audio.source import Source, split_offset, stored_at
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.table import open_text, parse_seconds

T = TypeVar("T")

# In the order of their columns, so that 0 is the first channel.
CHANNELS = "AB"
# Kaldi takes these for a command and for an offset into an archive. The rest cannot be kept on a line.
_NOT_A_FILE_NAME = re.compile(r"(\||:[0-9]+|\s)\Z|[\n\r\0\ud800-\udfff]")


def entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """The number, key and value of each line that is not blank."""
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if words := line.split(maxsplit=1):
                yield number, words[0], words[1].rstrip() if len(words) > 1 else ""


def read_parsed(path: Path, parse: Callable[[str], T]) -> dict[str, T]:
    """A table whose values pass through `parse`, which raises ValueError to refuse one."""
    table: dict[str, T] = {}
    for number, key, value in entries(path):
        if key in table:
            raise UserError(f"{path}, line {number}: {key} is listed twice")
        try:
            table[key] = parse(value)
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from error
    return table


def read_optional(path: Path, parse: Callable[[str], T]) -> dict[str, T]:
    return read_parsed(path, parse) if path.exists() else {}


def read_table(path: Path) -> dict[str, str]:
    return read_parsed(path, str)


def write_table(path: Path, rows: Iterable[tuple[str, object]]) -> None:
    """Write rows sorted by key. Python orders strings as LC_ALL=C orders their UTF-8 bytes."""
    write_lines(path, (f"{key} {value}".rstrip() for key, value in sorted(rows, key=lambda row: row[0])))


def parse_word(value: str) -> str:
    if len(value.split()) != 1:
        raise ValueError(f"expected one word after the id, not '{value}'")
    return value


def parse_segment(value: str) -> tuple[str, float, float | None]:
    """A recording, a start and an end, where Kaldi's -1 stands for the end of the recording."""
    if len(words := value.split()) != 3:
        raise ValueError(f"expected a recording, a start and an end after the id, not '{value}'")
    start = parse_seconds(words[1])
    end = None if re.fullmatch(r"-1(\.0*)?", words[2]) else parse_seconds(words[2])
    if end is not None and end <= start:
        raise ValueError(f"the end, {words[2]}, is not after the start, {words[1]}")
    return words[0], start, end


def parse_channel(value: str) -> int:
    """The last field of reco2file_and_channel."""
    words = value.split()
    if len(words) != 2 or words[1] not in (*CHANNELS, "1", "2"):
        raise ValueError(f"expected a file and a channel, A or B, after the id, not '{value}'")
    return int(words[1]) - 1 if words[1].isdigit() else CHANNELS.index(words[1])


def _home(folder: Path, names: list[str]) -> Path | None:
    """Where relative names start from: Kaldi leaves that to the folder that a recipe is run in.

    That is nearly always above the data directory, so the nearest folder that has the file is taken.
    """
    folder = folder.resolve()
    for home in (folder, *folder.parents[:-1], Path.cwd()):
        if any(os.path.isfile(home / name) for name in names):
            return home
    return None


def locate(folder: Path, name: str) -> str:
    """The absolute name of a file that a table in `folder` gives."""
    if os.path.isabs(name := os.path.expanduser(name)):
        return name
    return str((_home(folder, [name]) or folder.absolute()) / name)


def parse_location(folder: Path, value: str) -> Source:
    """A value of wav.scp, made independent of the current folder."""
    if not value.rstrip("| "):
        raise ValueError("expected a file or a command after the id")
    if not value.endswith("|"):
        name, offset = split_offset(value)
        return Source(locate(folder, name) + ("" if offset is None else f":{offset}"))
    command = value[:-1].rstrip()
    # It has been here before, and must stay the same string for held-out audio to be recognised.
    if command.startswith(("cd /", "cd '/")):
        return Source(command, is_command=True)
    if home := _home(folder, [name for name in _words(command) if not os.path.isabs(name)]):
        command = f"cd {shlex.quote(str(home))} && {command}"
    return Source(command, is_command=True)


def _words(command: str) -> list[str]:
    """What may be the names of files in a command."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    return [word.rpartition("=")[2] for word in words]


def named_files(folder: Path, value: str) -> list[str]:
    """The absolute names of the files that a value of wav.scp reads, as far as its words show."""
    source = parse_location(folder, value)
    if not source.is_command:
        return [split_offset(source.location)[0]]
    words = _words(source.location)
    home = Path.cwd()
    for word, following in pairwise(words):
        if word == "cd":
            home /= os.path.expanduser(following)
    paths = dict.fromkeys(str(home / os.path.expanduser(word)) for word in words)
    return [
        path
        for path in paths
        if os.path.isfile(path) and not path.startswith(("/dev/fd", "/dev/std", "/proc/"))
    ]


def format_location(source: Source) -> str:
    if source.is_command:
        return f"{source.location} |"
    if _NOT_A_FILE_NAME.search(stored_at(source.location)[0]):
        raise UserError(f"Kaldi would not read {source.location!r} as the name of a file; rename it")
    return source.location if os.path.isabs(source.location) else os.path.join(os.getcwd(), source.location)


def format_seconds(seconds: float) -> str:
    """Exact to the sample at any rate, and never with an exponent."""
    return f"{seconds:.7f}".rstrip("0").rstrip(".")
