"""Reading and writing Kaldi data directories."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

from detoxy.audio.source import Source
from detoxy.datadir.tables import (
    CHANNELS,
    format_location,
    format_seconds,
    parse_channel,
    parse_location,
    parse_segment,
    parse_word,
    read_optional,
    read_parsed,
)
from detoxy.datadir.tables import read_table as read_table
from detoxy.datadir.tables import write_table as write_table
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.table import parse_label, parse_seconds

AUDIO_FILES = ("wav.scp", "segments", "reco2file_and_channel", "reco2dur")
FILES = (*AUDIO_FILES, "text", "utt2spk", "spk2utt", "utt2dur", "utt2label", "utt2corpus")
# In seconds. A label is for an utterance, and the models hold a whole one in memory.
LONGEST_UTTERANCE = 600
# A speaker of this name, alone or after its corpus and `_`, stands for anybody.
UNKNOWN_SPEAKER = "unknown"


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    text: str | None = None
    label: int | None = None
    corpus: str | None = None
    source: Source | None = None
    duration: float | None = None
    # The recording's id, for an utterance that is a span of one. Each channel is a recording of its own.
    recording: str | None = None


def length_fault(seconds: float) -> str | None:
    if seconds <= LONGEST_UTTERANCE:
        return None
    return f"it lasts {seconds:.0f} s and an utterance may last {LONGEST_UTTERANCE} s; cut it into spans"


def read_labels(folder: Path) -> dict[str, int]:
    return read_parsed(folder / "utt2label", parse_label)


def read_shares(folder: Path) -> dict[str, float]:
    """utt2label as numbers from 0 to 1, to train on."""
    return {key: float(label) for key, label in read_labels(folder).items()}


def read_directory(folder: Path) -> list[Utterance]:
    """The utterances of utt2spk, sorted. A field is None where its file or its line is absent."""
    speakers = read_parsed(folder / "utt2spk", lambda value: sys.intern(parse_word(value)))
    texts = read_optional(folder / "text", str)
    labels = read_optional(folder / "utt2label", parse_label)
    corpora = read_optional(folder / "utt2corpus", sys.intern)
    durations = read_optional(folder / "utt2dur", parse_seconds)
    segments = read_optional(folder / "segments", parse_segment)
    recordings = read_optional(folder / "wav.scp", partial(parse_location, folder))
    channels = read_optional(folder / "reco2file_and_channel", parse_channel)
    for name, table in (("utt2label", labels), ("segments", segments)):
        if stray := table.keys() - speakers.keys():
            raise UserError(f"{folder / name} lists {min(stray)}, which is not in utt2spk")
    return [
        Utterance(
            key,
            speakers[key],
            texts.get(key),
            labels.get(key),
            corpora.get(key),
            source_of(segments.get(key) if segments else (key, 0.0, None), recordings, channels),
            durations.get(key),
            segments[key][0] if key in segments else None,
        )
        for key in sorted(speakers)
    ]


def source_of(
    segment: tuple[str, float, float | None] | None,
    recordings: Mapping[str, Source],
    channels: Mapping[str, int],
) -> Source | None:
    if segment is None or segment[0] not in recordings:
        return None
    recording, start, end = segment
    whole = recordings[recording]
    if not start and end is None and recording not in channels:
        return whole
    return Source(whole.location, start, end, channels.get(recording), whole.is_command)


def write_directory(
    folder: Path, utterances: Iterable[Utterance], lengths: Mapping[str, float] | None = None
) -> None:
    """Write the files of FILES that the utterances have values for, and remove the others.

    `lengths` gives the seconds of whole recordings by location. With them all, there is a reco2dur.
    """
    rows = sorted(utterances, key=attrgetter("id"))
    for row in rows:
        if row.id.split() != [row.id] or row.speaker.split() != [row.speaker]:
            raise UserError(f"an id and a speaker must be one word each, not {row.id!r} and {row.speaker!r}")
    for row, following in pairwise(rows):
        if row.id == following.id:
            raise UserError(f"{folder} would have two utterances with the id {row.id}")
    tables = _audio_tables(rows, lengths or {})
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "text": ("text", lambda text: " ".join(text.split())),
        "utt2dur": ("duration", format_seconds),
        "utt2label": ("label", lambda label: str(int(label))),
        "utt2corpus": ("corpus", str),
    }
    for name, (field, show) in columns.items():
        if any(getattr(row, field) is not None for row in rows):
            tables[name] = _column(rows, field, show)
    by_speaker = groupby(sorted(rows, key=attrgetter("speaker")), attrgetter("speaker"))
    tables["spk2utt"] = (f"{speaker} {' '.join(row.id for row in group)}" for speaker, group in by_speaker)
    tables["utt2spk"] = _column(rows, "speaker", str)
    # utt2spk goes first and comes back last, so that a half-written directory cannot be read.
    for name in ("utt2spk", *FILES):
        (folder / name).unlink(missing_ok=True)
    for name, lines in tables.items():
        write_lines(folder / name, lines)


def _column(rows: list[Utterance], field: str, show: Callable[[Any], str]) -> Iterator[str]:
    for row in rows:
        if (value := getattr(row, field)) is not None:
            yield f"{row.id} {show(value)}".rstrip()


def _audio_tables(rows: list[Utterance], lengths: Mapping[str, float]) -> dict[str, Iterable[str]]:
    has_spans = any(row.source and (row.source.start or row.source.end is not None) for row in rows)
    recordings: dict[str, Source] = {}
    for row in rows:
        if source := row.source:
            name = (has_spans and row.recording) or row.id
            known = recordings.setdefault(name, source)
            if (known.location, known.channel) != (source.location, source.channel):
                raise UserError(f"the recording id {name} stands for two files or channels")
    if not recordings:
        return {}
    names = sorted(recordings)
    tables: dict[str, Iterable[str]] = {
        "wav.scp": (f"{name} {format_location(recordings[name])}" for name in names)
    }
    if has_spans:
        tables["segments"] = (_segment(row, row.source) for row in rows if row.source)
    if all(source.location in lengths for source in recordings.values()):
        tables["reco2dur"] = (
            f"{name} {format_seconds(lengths[recordings[name].location])}" for name in names
        )
    if any(source.channel is not None for source in recordings.values()):
        tables["reco2file_and_channel"] = (
            f"{name} {name.removesuffix(f'-{CHANNELS[channel]}')} {CHANNELS[channel]}"
            for name in names
            if (channel := recordings[name].channel) is not None
        )
    return tables


def _segment(row: Utterance, source: Source) -> str:
    end = source.end
    if end is None:
        end = -1 if row.duration is None else source.start + row.duration
    return f"{row.id} {row.recording or row.id} {format_seconds(source.start)} {format_seconds(end)}"
