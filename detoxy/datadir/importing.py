"""`detoxy import`: a user's table of labelled clips, or of labelled text, as a data directory."""

import hashlib
import logging
import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from detoxy.audio import MissingProgram
from detoxy.audio.decode import measure
from detoxy.audio.search import SUFFIXES
from detoxy.audio.source import Source
from detoxy.datadir.annotations import AnnotatedTable, TableForm, read_annotated
from detoxy.datadir.archive import MISSING
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.directory import (
    UNKNOWN_SPEAKER,
    Utterance,
    if_split,
    length_fault,
    majority,
    write_directory,
)
from detoxy.datadir.lengths import recording_lengths
from detoxy.datadir.refresh import refresh
from detoxy.datadir.tables import format_location
from detoxy.datadir.validate import LONGEST_OVERSHOOT, overshoot
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.progress import progress
from detoxy.text.table import Row, find_columns, parse_seconds, read_sheet

log = logging.getLogger(__name__)

_HEADINGS = {
    "audio": ("file", "file name", "path", "file path", "audio file", "audio path", "wav"),
    "id": ("utterance id", "utt id"),
    "text": ("transcript", "transcription", "sentence"),
    "speaker": ("speaker id", "spk", "client id"),
    "start": ("start time", "starting", "start (s)", "start (sec)", "start (seconds)", "begin"),
    "end": ("end time", "ending", "end (s)", "end (sec)", "end (seconds)", "stop"),
}
_FORM = TableForm(
    list(_HEADINGS),
    {heading: name for name, headings in _HEADINGS.items() for heading in headings},
    required=[("audio", "text")],
    label=[["label"], ["toxic", "is toxic"], ["toxicity"], ["class"]],
)
# Ignoring one of these would put a label on the wrong stretch of sound.
_ABOUT_TIME = re.compile(r"(start|begin|end|stop|onset|offset)(?![a-z])", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,})")


@dataclass(frozen=True)
class Imported:
    utterances: int
    toxic: int
    speakers: int
    seconds: float
    with_text: int
    skipped: int
    # For each category, the utterances for which it is `known`, and of those the ones that have it: `yes`.
    categories: dict[str, dict[str, int]]
    # For each attribute, how many values it has.
    attributes: dict[str, int]

    def further_labels(self) -> list[str]:
        """A line for each category and attribute."""
        return [
            *(
                f"{name}: yes for {each['yes']} of the {each['known']} where it is known"
                for name, each in self.categories.items()
            ),
            *(f"{name}: {count} groups" for name, count in self.attributes.items()),
        ]


def read_clips(table: Path, columns: LabelColumns | None = None) -> list[Utterance]:
    """A table's rows, with no audio decoded. Those of a table of text have no source."""
    return [utterance for _, utterance in _named(_read(table, columns))]


def is_table_of_text(table: Path, columns: LabelColumns) -> bool:
    """Only a table with no column audio is read whole, since a fault may mean that it has audio after all."""

    def lacks_audio(cells: list[str]) -> list[str]:
        return [] if find_columns(cells, ["audio"], dict.fromkeys(_HEADINGS["audio"], "audio")) else ["audio"]

    with suppress(UserError):
        read_sheet(table, lacks_audio, "audio")
        return False
    return "audio" not in _read(table, columns).names


def import_table(
    table: Path, folder: Path, skip_unreadable: bool = False, columns: LabelColumns | None = None
) -> Imported:
    """Decode every row's audio, and write the directory only if all is well."""
    read = _read(table, columns)
    for note in read.notes:
        log.warning("%s", note)
    clips = _named(read)
    utterances, faults = _decoded(clips) if "audio" in read.names else ([each for _, each in clips], [])
    if not utterances:
        raise UserError(f"{faults[0]}; no row has usable audio (paths are relative to the table)")
    if faults and not skip_unreadable:
        raise UserError(
            f"{faults[0]} ({len(faults)} of {len(clips)} rows have no usable audio; "
            "--skip-unreadable lists them and goes on)"
        )
    _check_speakers([row for row, _ in clips])
    _write(table, folder, in_speaker_order(utterances), faults)
    return _counted(utterances, len(faults))


def _counted(utterances: list[Utterance], skipped: int) -> Imported:
    known: dict[str, list[int]] = defaultdict(list)
    groups: dict[str, set[str]] = defaultdict(set)
    for each in utterances:
        for name, share in each.categories.items():
            known[name].append(majority(share))
        for name, value in each.attributes.items():
            groups[name].add(value)
    return Imported(
        len(utterances),
        sum(each.label == 1 for each in utterances),
        len({each.speaker for each in utterances}),
        round(sum(each.duration or 0 for each in utterances), 3),
        sum(bool(each.text) for each in utterances),
        skipped,
        {name: {"known": len(known[name]), "yes": sum(known[name])} for name in sorted(known)},
        {name: len(groups[name]) for name in sorted(groups)},
    )


def _read(table: Path, columns: LabelColumns | None) -> AnnotatedTable:
    read = read_annotated(table, _FORM, columns or LabelColumns())
    if not (rows := [row for row, _ in read.rows]):
        raise UserError(f"{table} has a header but no rows")
    if "audio" in read.names:
        _check_times(table, rows, list(read.others))
    else:
        _check_no_audio(table, read)
    _check_merged_speakers(rows)
    return read


def _check_times(table: Path, rows: list[Row], others: list[str]) -> None:
    timed = any(row["start"] and row["end"] for row in rows)
    started = any(row["start"] for row in rows)
    for heading in others:
        if not timed and (_ABOUT_TIME.match(heading) or (started and heading.lower().startswith("dur"))):
            raise UserError(f"{table} has the column '{heading}'; give times as start and end, in seconds")


def _check_no_audio(table: Path, read: AnnotatedTable) -> None:
    """A table whose recordings are under another heading is not a table of text."""
    for heading, cells in read.others.items():
        if 2 * sum(os.path.splitext(cell)[1].lower() in SUFFIXES for cell in cells) > len(cells):
            raise UserError(f"{table} has no column audio; if '{heading}' names the files, call it audio")
    if not any(row["text"] for row, _ in read.rows):
        raise UserError(f"{table} has no column audio, and its column text is empty")
    if read.names & {"start", "end"}:
        raise UserError(f"{table} has times but no column audio; add it, or remove start and end")


def _check_merged_speakers(rows: list[Row]) -> None:
    """Merged cells are saved as one name and empty cells, and so are speakers who are not known."""
    if 0 < len(empty := [row for row in rows if not row["speaker"]]) < len(rows):
        raise empty[0].error(
            "the speaker is empty here but not in all rows, as merged cells are saved; give one in "
            f"every row ({UNKNOWN_SPEAKER} where you have none), or import the xlsx with its merged cells"
        )


def _check_speakers(rows: list[Row]) -> None:
    """Only a warning, since the case of an id may well matter."""
    spellings = defaultdict(set)
    for row in rows:
        spellings["".join(filter(str.isalnum, row["speaker"])).casefold()].add(row["speaker"])
    if alike := [" and ".join(map(repr, sorted(names))) for names in spellings.values() if len(names) > 1]:
        log.warning(
            "Speakers such as %s differ only in case or punctuation and count as different people; "
            "if they are one, spell them alike, or that voice may be in both train and test",
            alike[0],
        )


def _source(row: Row, seconds: Callable[[str], float]) -> Source:
    if not row["audio"] or "\0" in row["audio"]:
        raise row.error("the column audio names no file")
    home = row.path.absolute().parent
    path = home / os.path.expanduser(row["audio"])
    if not os.path.exists(path):
        # A table from Windows. Elsewhere a backslash may be part of a name, which was tried first.
        path = home / os.path.expanduser(row["audio"].replace("\\", "/"))
    if row["end"] and row.cells.get("start") == "":
        raise row.error("there is an end but no start; write 0 for the start of the recording")
    start = row.parse("start", seconds) if row["start"] else 0.0
    end = row.parse("end", seconds) if row["end"] else None
    if end is not None and end <= start:
        raise row.error(f"the end, {row['end']}, is not after the start, {row['start'] or 0}")
    # The file's own name is kept even if it is a link, since ids are made from it.
    return Source(os.path.join(os.path.realpath(path.parent), path.name), start, end)


def one_word(text: str) -> str:
    return re.sub(r"[\s/\x00-\x1f]+", "_", text)


def recording_ids(locations: set[str]) -> dict[str, str]:
    """File names without their suffix, with as much more of the path as it takes to tell them apart."""
    top = os.path.commonpath([os.path.dirname(location) for location in locations])
    paths = {location: Path(location).relative_to(top) for location in sorted(locations)}
    for names in (
        (path.stem for path in paths.values()),
        (os.path.splitext(path)[0] for path in paths.values()),
        map(str, paths.values()),
    ):
        ids = dict(zip(paths, map(one_word, names), strict=True))
        if len(set(ids.values())) == len(ids):
            return ids
    return {location: f"{number:07d}_{ids[location]}" for number, location in enumerate(paths)}


def _clips(rows: list[Row]) -> Iterator[Utterance]:
    # One time such as 0,5 settles that 1,125 in the same table is not in the thousands.
    commas = any(_DECIMAL_COMMA.fullmatch(row[column]) for row in rows for column in ("start", "end"))
    sources = [_source(row, partial(parse_seconds, decimal_comma=commas)) for row in rows]
    recordings = recording_ids({source.location for source in sources})
    for source in sources:
        name = recording = recordings[source.location]
        if source.start or source.end is not None:
            end = "end" if source.end is None else f"{round(source.end * 1000):08d}"
            name = f"{recording}_{round(source.start * 1000):08d}-{end}"
        # With no speaker, a recording's clips at least stay together when the data is split.
        yield Utterance(name, recording, source=source, recording=recording)


def _sentences(rows: list[Row]) -> Iterator[Utterance]:
    """Named by their words, so that a row keeps its id when others are added, and its twins stay with it."""
    seen: Counter[str] = Counter()
    for row in rows:
        name = hashlib.blake2b(" ".join(row["text"].casefold().split()).encode(), digest_size=8).hexdigest()
        seen[name] += 1
        # The user's id is kept as it is, which needs speakers that sort as the ids do.
        yield Utterance(f"{name}-{seen[name]}", one_word(row["id"]) or name)


def _named(read: AnnotatedTable) -> list[tuple[Row, Utterance]]:
    rows = [row for row, _ in read.rows]
    has_text = any(row["text"] for row in rows)
    unnamed = _clips(rows) if "audio" in read.names else _sentences(rows)
    named: dict[str, tuple[Row, Utterance]] = {}
    for (row, annotation), utterance in zip(read.rows, unnamed, strict=True):
        name = one_word(row["id"]) or utterance.id
        if name in named:
            raise row.error(
                f"{name} is also on line {named[name][0].line}; each clip needs one row and its own id"
            )
        speaker, text = one_word(row["speaker"]) or utterance.speaker, row["text"] if has_text else None
        share, corpus = annotation.share, annotation.attributes.pop("corpus", None)
        named[name] = (
            row,
            Utterance(
                name,
                speaker,
                text,
                majority(share),
                corpus,
                utterance.source,
                None,
                utterance.recording,
                if_split(share),
                annotation.categories,
                annotation.attributes,
            ),
        )
    return list(named.values())


def _decoded(clips: list[tuple[Row, Utterance]]) -> tuple[list[Utterance], list[str]]:
    """The usable clips with their lengths, and the faults of the others, in the table's order."""

    def place(clip: tuple[Row, Utterance]) -> tuple[str, float]:
        source = clip[1].source
        assert source is not None
        return source.location, source.start

    usable, faults = {}, {}
    # A recording at a time and forwards, since an MP3 can only be sought in by reading from its start.
    for row, utterance in progress(sorted(clips, key=place), "decoding", len(clips), in_logs=False):
        try:
            usable[row.line] = _measured(utterance)
        except MissingProgram:
            raise
        except UserError as error:
            faults[row.line] = str(row.error(" ".join(str(error).split())))
    return [usable[line] for line in sorted(usable)], [faults[line] for line in sorted(faults)]


def _measured(utterance: Utterance) -> Utterance:
    source = utterance.source
    assert source is not None
    format_location(source)
    duration = measure(source)
    if (past := overshoot(source, duration)) > LONGEST_OVERSHOOT:
        raise UserError(f"the end is {past:g} s past that of {source.location}; are the times in seconds?")
    if fault := length_fault(duration):
        raise UserError(fault)
    if past > 0.001:
        source = replace(source, end=source.start + duration)
    return replace(utterance, source=source, duration=duration)


def in_speaker_order(utterances: list[Utterance]) -> list[Utterance]:
    """Kaldi needs ids that sort as their speakers do. Where they do not, the speaker is put in front."""
    by_id = sorted(utterances, key=lambda each: each.id)
    if all(one.speaker <= other.speaker for one, other in pairwise(by_id)):
        return utterances
    log.info("The ids do not sort as their speakers do, which Kaldi needs, so they become <speaker>-<id>")
    # That holds only if every character of a speaker sorts after the hyphen.
    speakers = [re.sub(r"[!-\-]", "_", each.speaker) for each in utterances]
    return [
        replace(each, id=f"{speaker}-{each.id}", speaker=speaker)
        for each, speaker in zip(utterances, speakers, strict=True)
    ]


def _write(table: Path, folder: Path, utterances: list[Utterance], faults: list[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; expected the name of a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import", dir=folder) as name:
        scratch = Path(name)
        write_directory(scratch, utterances, recording_lengths(utterances))
        if faults:
            write_lines(scratch / MISSING, faults)
        refresh(folder, scratch, table)
