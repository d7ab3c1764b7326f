"""Where a clip's audio is."""

import os
import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Source:
    """A span, in seconds, of one channel (counted from 0) of a recording, or of all channels mixed.

    `location` is a file name, or an archive's and an offset, as in `wav.ark:17`. It is a shell command only
    if `is_command`, which nothing but the reader of a wav.scp sets. `track` counts sound tracks from 0;
    None is the one that a player picks.
    """

    location: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    is_command: bool = False
    track: int | None = None


def split_offset(location: str) -> tuple[str, int | None]:
    """Kaldi's `wav.ark:17` as the archive and the byte at which the recording starts."""
    match = re.fullmatch(r"(.+):([0-9]{1,18})", location)
    return (match[1], int(match[2])) if match else (location, None)


def stored_at(location: str) -> tuple[str, int | None]:
    """`split_offset`, unless a file has that very name."""
    name, offset = split_offset(location)
    return (location, None) if offset is None or os.path.lexists(location) else (name, offset)
