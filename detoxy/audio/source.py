"""Where a clip's audio is."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Source:
    """A span, in seconds, of one channel (counted from 0) of a recording, or of all channels mixed.

    `location` is a file name. It is a shell command only if `is_command`, which nothing but the
    reader of a wav.scp sets.
    """

    location: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    is_command: bool = False
