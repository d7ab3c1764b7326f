"""Where the samples of a WAV file really are. Its header may be stale, and another file may follow it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from detoxy.audio.damage import GLITCH_SECONDS
from detoxy.audio.window import Part, Window

MAGIC = (b"RIFF", b"RIFX", b"RF64")
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_MOST_CHUNKS = 1000
_LONGEST_PADDING = 2**16
# Safely within what the 32 bits of a header can say.
_LONGEST_PART = 2**31


@dataclass(frozen=True)
class _WavHeader:
    order: str
    # The format chunk, with its name and size.
    coding: bytes
    data: int
    size: int
    file_end: int

    def field(self, start: int, count: int) -> int:
        return int.from_bytes(self.coding[start : start + count], "big" if self.order == "big" else "little")

    def over(self, start: int, end: int) -> Iterator[Part]:
        """A range of samples, under a header that is true to it."""
        magic, step = (b"RIFX", 1) if self.order == "big" else (b"RIFF", -1)
        longest = _LONGEST_PART - _LONGEST_PART % max(self.field(20, 2), 1)
        for first in range(start, end, longest):
            size = min(end - first, longest)
            whole, data = ((size + extra).to_bytes(4)[::step] for extra in (len(self.coding) + 12, 0))
            yield Part(first, first + size, magic + whole + b"WAVE" + self.coding + b"data" + data)


def is_unknown(size: int) -> bool:
    """Whether a size is one that programs write before they know it: about 2 or 4 GB."""
    return any(abs(size - mark) <= 2**17 for mark in (0x7F000000, 2**31, 2**32))


def starts_at(file: Window, position: int) -> bool:
    head = file.at(position, 12)
    return head[:4] in MAGIC and head[8:] == b"WAVE"


def _header(file: Window, start: int) -> _WavHeader | None:
    order = "big" if file.at(start, 4) == b"RIFX" else "little"
    position, coding, long_size = start + 12, b"", None
    for _ in range(_MOST_CHUNKS):
        name, size = file.at(position, 4), file.number(position + 4, 4, order)
        if name == b"data" and coding:
            size = size if long_size is None else long_size
            return _WavHeader(order, coding, position + 8, size, start + 8 + file.number(start + 4, 4, order))
        if position + size >= file.size:
            break
        if name == b"fmt ":
            coding = file.at(position, 8 + min(size + size % 2, 4096))
        elif name == b"ds64":
            long_size = file.number(position + 16, 8)
        position += 8 + size + size % 2
    return None


def _after_chunks(file: Window, position: int, header: _WavHeader) -> int:
    """Where the metadata that starts at `position` ends."""
    for _ in range(_MOST_CHUNKS):
        # A chunk of odd size is followed by a zero, which some programs leave out.
        start = file.after_tags(position + (file.at(position, 1) == b"\0"))
        if start >= file.size or starts_at(file, start):
            return start
        end = start + 8 + file.number(start + 4, 4, header.order)
        promised = 0 if is_unknown(header.file_end) else header.file_end
        if not _CHUNK_NAME.fullmatch(file.at(start, 4)) or end > max(file.size, promised):
            return position
        position = min(end, file.size)
    return position


def _next_file(file: Window, position: int) -> int:
    while (position := file.find(b"WAVE", position + 9) - 8) < file.size - 8:
        if starts_at(file, position):
            return position
    return file.size


def _is_sound(file: Window, start: int, end: int, header: _WavHeader) -> bool:
    """Whether bytes that the header leaves out are more than litter or padding."""
    if end - start <= _LONGEST_PADDING and not any(file.at(start, end - start)):
        return False
    return end - start > GLITCH_SECONDS * header.field(16, 4)


def wav_parts(file: Window, start: int) -> tuple[list[Part], int]:
    """The parts of the WAV file at `start`, and where the next one starts."""
    if (header := _header(file, start)) is None:
        return [Part(start, file.size)], file.size
    data, promised = header.data, header.data + header.size
    rest = _after_chunks(file, promised, header) if promised <= file.size else promised
    if rest == file.size or starts_at(file, rest):
        return [Part(start, rest)] if header.size else [], rest
    end = _next_file(file, data - 1)
    if promised > end:
        if is_unknown(header.size):
            return list(header.over(data, end)), end
        return [Part(start, end, missing=promised - end)], end
    if header.size and not _is_sound(file, min(rest, end), end, header):
        return [Part(start, end)], end
    if promised < rest < end and header.size:
        return [Part(start, rest), *header.over(rest, end)], end
    return list(header.over(data, end)), end
