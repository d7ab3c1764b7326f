"""A range of a file's bytes that holds one recording."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_CHUNK = 2**20


@dataclass(frozen=True)
class Part:
    start: int
    end: int
    # To be read in front of the range, in place of a header that is wrong.
    header: bytes = b""
    # How many more bytes the header promises.
    missing: int = 0

    def missing_seconds(self, seconds: float) -> float:
        """How long the missing bytes would last, if those that are there last `seconds`."""
        return seconds * self.missing / max(self.end - self.start, 1)


class Window(io.RawIOBase):
    """A part as a file of its own."""

    def __init__(self, path: Path, part: Part) -> None:
        self.path, self.part, self.position = path, part, 0
        self.size = len(part.header) + part.end - part.start
        self.descriptor = os.open(path, os.O_RDONLY)
        status = os.fstat(self.descriptor)
        # The libraries are faster on a file that they open themselves.
        self.is_whole = not part.header and (part.start, part.end) == (0, status.st_size)
        # What changes when the file is written or replaced.
        self.stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def at(self, position: int, count: int) -> bytes:
        count = max(min(count, self.size - position), 0)
        head = self.part.header[position : position + count]
        if len(head) == count:
            return head
        offset = self.part.start + position + len(head) - len(self.part.header)
        return head + os.pread(self.descriptor, count - len(head), offset)

    def number(self, position: int, count: int, order: Any = "little") -> int:
        return int.from_bytes(self.at(position, count), order)

    def find(self, marker: bytes, position: int) -> int:
        """Where `marker` next starts, or the size."""
        for start in range(position, self.size, _CHUNK):
            if (index := self.at(start, _CHUNK + len(marker)).find(marker)) >= 0:
                return start + index
        return self.size

    def after_tags(self, position: int) -> int:
        """Where the ID3, APE and Lyrics3 tags that start at `position` end."""
        while True:
            head = self.at(position, 16)
            if head[:4] in (b"ID3\2", b"ID3\3", b"ID3\4") and len(head) >= 10:
                footer = 10 if head[5] & 0x10 else 0
                position += 10 + footer + sum(byte << 7 * (3 - n) for n, byte in enumerate(head[6:10]))
            elif head.startswith(b"APETAGEX"):
                position += 32 + int.from_bytes(head[12:], "little")
            elif head.startswith(b"LYRICSBEGIN"):
                position = self.find(b"LYRICS200", position) + 9
            elif head.startswith(b"TAG"):
                position += 128
            else:
                return min(position, self.size)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.at(self.position, len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max((0, self.position, self.size)[whence] + offset, 0)
        return self.position

    def close(self) -> None:
        if not self.closed and hasattr(self, "descriptor"):
            os.close(self.descriptor)
        super().close()
