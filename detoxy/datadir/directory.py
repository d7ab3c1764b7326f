"""Reading and writing Kaldi data directories."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

from detoxy.audio.source import Source
from detoxy.datadir.attributes import attribute_tables, is_attribute, read_attributes
from detoxy.datadir.categories import (
    LABELS,
    MAJORITY,
    Categories,
    format_categories,
    format_share,
    parse_category_labels,
)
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
from detoxy.text.table import parse_seconds, parse_share

AUDIO_FILES = ("wav.scp", "segments", "reco2file_and_channel", "reco2dur")
FILES = (*AUDIO_FILES, "text", "utt2spk", "spk2utt", "utt2dur", "utt2label", "utt2corpus")
# In seconds. A label is for an utterance, and the models hold a whole one in memory.
LONGEST_UTTERANCE = 600
# A speaker of this name, alone or after its corpus and `_`, stands for anybody.
UNKNOWN_SPEAKER = "unknown"
# One for all, since a speech set has millions of utterances with neither categories nor attributes.
_NOTHING: Mapping[str, Any] = {}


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
    # The share of annotators who found it toxic, unless that is 0 or 1. `label` is then their majority.
    share: float | None = None
    categories: Categories = field(default_factory=lambda: _NOTHING, hash=False)
    attributes: Mapping[str, str] = field(default_factory=lambda: _NOTHING, hash=False)


def majority(share: float) -> int:
    return int(share >= MAJORITY)


def if_split(share: float | None) -> float | None:
    """An utterance's `share`, which a unanimous label needs none of."""
    return None if share in (0, 1) else share


def label_tables(folder: Path) -> list[Path]:
    """The tables of categories and attributes that a directory has, beyond those of FILES."""
    paths = (folder / LABELS, *attribute_tables(folder))
    return [path for path in paths if path.name not in FILES and path.is_file()]


def length_fault(seconds: float) -> str | None:
    if seconds <= LONGEST_UTTERANCE:
        return None
    return f"it lasts {seconds:.0f} s and an utterance may last {LONGEST_UTTERANCE} s; cut it into spans"


def read_labels(folder: Path) -> dict[str, int]:
    """utt2label as 0 or 1."""
    return read_parsed(folder / "utt2label", lambda value: majority(parse_share(value)))


def read_shares(folder: Path) -> dict[str, float]:
    """utt2label as numbers from 0 to 1, to train on."""
    return read_parsed(folder / "utt2label", parse_share)


def read_directory(folder: Path, labels: bool = True) -> list[Utterance]:
    """The utterances of utt2spk, sorted. A field is None where its file or its line is absent.

    Without `labels`, no table of labels, categories or attributes is read.
    """
    speakers = read_parsed(folder / "utt2spk", lambda value: sys.intern(parse_word(value)))
    texts = read_optional(folder / "text", str)
    shares = read_optional(folder / "utt2label", parse_share) if labels else {}
    categories = read_optional(folder / LABELS, parse_category_labels) if labels else {}
    attributes = read_attributes(folder) if labels else {}
    corpora = attributes.pop("corpus", {})
    durations = read_optional(folder / "utt2dur", parse_seconds)
    segments = read_optional(folder / "segments", parse_segment)
    recordings = read_optional(folder / "wav.scp", partial(parse_location, folder))
    channels = read_optional(folder / "reco2file_and_channel", parse_channel)
    for name, table in (("utt2label", shares), (LABELS, categories), ("segments", segments)):
        if stray := table.keys() - speakers.keys():
            raise UserError(f"{folder / name} lists {min(stray)}, which is not in utt2spk")
    return [
        Utterance(
            key,
            speakers[key],
            texts.get(key),
            majority(shares[key]) if key in shares else None,
            corpora.get(key),
            source_of(segments.get(key) if segments else (key, 0.0, None), recordings, channels),
            durations.get(key),
            segments[key][0] if key in segments else None,
            if_split(shares.get(key)),
            categories.get(key) or _NOTHING,
            {name: values[key] for name, values in attributes.items() if key in values} or _NOTHING,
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
    """Write the tables that the utterances have values for, and remove the others that they could have.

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
    columns: dict[str, tuple[Callable[[Utterance], Any], Callable[[Any], str]]] = {
        "text": (attrgetter("text"), _one_line),
        "utt2dur": (attrgetter("duration"), format_seconds),
        "utt2label": (lambda row: row.label if row.share is None else row.share, format_share),
        "utt2corpus": (attrgetter("corpus"), str),
        LABELS: (lambda row: dict(sorted(row.categories.items())) or None, format_categories),
    }
    for name in {name for row in rows for name in row.attributes}:
        if not is_attribute(name) or f"utt2{name}" in columns:
            raise UserError(f"an attribute cannot be called {name!r}; give it another name")
        columns[f"utt2{name}"] = (partial(_attribute, name), _one_line)
    for name, (value_of, show) in columns.items():
        if any(value_of(row) is not None for row in rows):
            tables[name] = _column(rows, value_of, show)
    by_speaker = groupby(sorted(rows, key=attrgetter("speaker")), attrgetter("speaker"))
    tables["spk2utt"] = (f"{speaker} {' '.join(row.id for row in group)}" for speaker, group in by_speaker)
    tables["utt2spk"] = _column(rows, attrgetter("speaker"), str)
    # utt2spk goes first and comes back last, so that a half-written directory cannot be read.
    for name in ("utt2spk", *FILES, *(path.name for path in label_tables(folder))):
        (folder / name).unlink(missing_ok=True)
    for name, lines in tables.items():
        write_lines(folder / name, lines)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _attribute(name: str, row: Utterance) -> str | None:
    return row.attributes.get(name)


def _column(
    rows: list[Utterance], value_of: Callable[[Utterance], Any], show: Callable[[Any], str]
) -> Iterator[str]:
    for row in rows:
        if (value := value_of(row)) is not None:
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
