"""The lengths of whole recordings. Without them lhotse opens each, which fails for SPHERE and video."""

from collections.abc import Iterable

from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError


def header_length(location: str) -> float | None:
    """The seconds that a file's header gives, or None if the file does not open."""
    # Planning imports this module, and must not wait for FFmpeg to load.
    from detoxy.audio.decode import probe

    try:
        return probe(location).duration
    except UserError:
        return None


def recording_lengths(utterances: Iterable[Utterance]) -> dict[str, float]:
    """Seconds by location, for utterances whose durations are known. No command is run for it."""
    lengths: dict[str, float] = {}
    for row in utterances:
        if row.source is None or row.duration is None:
            continue
        location, end = row.source.location, row.source.start + row.duration
        if row.source.end is None:
            lengths[location] = end
        elif not row.source.is_command and (length := lengths.get(location) or header_length(location)):
            # A lossy file's header can be a little short.
            lengths[location] = max(length, end)
    return lengths
