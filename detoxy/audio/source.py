"""Where a clip's audio is."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Source:
    """A span, in seconds, of one channel (counted from 0) of a recording, or of all channels mixed.

    `location` is a file name. It is a shell command only if `is_command`, which nothing but the
    reader of a wav.scp sets. `track` counts sound tracks from 0; None is the one that a player picks.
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
