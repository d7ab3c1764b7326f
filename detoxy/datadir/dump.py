"""Stage 2: a data directory's audio as archives of 16 kHz mono clips."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from detoxy.audio import MissingProgram, Samples
from detoxy.audio.decode import blocks
from detoxy.audio.source import Source
from detoxy.datadir.archive import MISSING, Clip, append_clip
from detoxy.datadir.directory import source_of
from detoxy.datadir.parts import pending_rows
from detoxy.datadir.tables import entries, parse_channel, parse_location, parse_segment
from detoxy.errors import UserError
from detoxy.files import Shard, atomic, write_lines

log = logging.getLogger(__name__)


def dump_audio(data: Path, dump: Path, shard: Shard, speech: bool = False, telephone: bool = False) -> None:
    """Write this task's archives, with their parts of the index and of the list of missing clips.

    A `speech` set may be very large and has not been decoded before: it is kept as FLAC, and a clip that
    cannot be read is listed. In a labelled set that is an error, since its coverage is already counted.
    """
    table = data / ("segments" if (data / "segments").exists() else "wav.scp")
    for part, lines in pending_rows(partial(entries, table), dump / "parts", shard):
        archive = dump / "audio" / f"{part.stem}.ark"
        index, missing = {}, {}
        with atomic(archive) as scratch, scratch.open("wb") as stream:
            for key, source in _by_recording(_sources(table, lines)):
                try:
                    samples, offset, size, checksum = append_clip(
                        stream, key, _sound(source, telephone), "FLAC" if speech else "WAV"
                    )
                except MissingProgram:
                    raise
                except UserError as error:
                    if not speech:
                        raise UserError(f"{key} could be read in stage 1, but now {error}") from error
                    missing[key] = " ".join(str(error).split())
                else:
                    index[key] = Clip(key, samples, archive, offset, size, checksum).index_line(dump)
        if missing:
            write_lines(dump / "missing" / part.name, (f"{key}\t{missing[key]}" for key in sorted(missing)))
            log.warning("%d clips cannot be read and are listed in %s", len(missing), dump / MISSING)
        else:
            (dump / "missing" / part.name).unlink(missing_ok=True)
        write_lines(part, (index[key] for key in sorted(index)))
        log.info("%s: %d clips", archive.name, len(index))


def _sound(source: Source, through_telephone: bool) -> Iterator[Samples]:
    if not through_telephone:
        return blocks(source)
    # scipy takes a second to import, and few sets need it.
    from detoxy.audio.telephone import telephone

    return telephone(blocks(source))


def _sources(table: Path, lines: list[tuple[int, str, str]]) -> Iterator[tuple[str, Source]]:
    """The audio that some lines of segments or wav.scp stand for. Only their recordings are held."""
    data, cut = table.parent, table.name == "segments"
    segments = {key: parse_segment(value) if cut else (key, 0.0, None) for _, key, value in lines}
    wanted = {recording for recording, _, _ in segments.values()}
    listed = entries(data / "wav.scp") if cut else lines
    recordings = {key: parse_location(data, value) for _, key, value in listed if key in wanted}
    channels = {}
    if (sides := data / "reco2file_and_channel").exists():
        channels = {key: parse_channel(value) for _, key, value in entries(sides) if key in wanted}
    for key, segment in segments.items():
        if (source := source_of(segment, recordings, channels)) is None:
            raise UserError(f"{table}: the recording of {key}, {segment[0]}, is not in wav.scp")
        yield key, source


def _by_recording(sources: Iterator[tuple[str, Source]]) -> Iterator[tuple[str, Source]]:
    """A recording's clips together, because the decoder keeps only the last one that it had to unpack."""
    groups = defaultdict(list)
    for key, source in sources:
        groups[source.location].append((key, source))
    for group in groups.values():
        yield from group
