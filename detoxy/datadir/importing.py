"""`detoxy import`: a user's table of clips and labels as a data directory."""

import logging
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from detoxy.audio import MissingProgram
from detoxy.audio.decode import measure
from detoxy.audio.source import Source
from detoxy.datadir.archive import MISSING
from detoxy.datadir.directory import UNKNOWN_SPEAKER, Utterance, length_fault, write_directory
from detoxy.datadir.lengths import recording_lengths
from detoxy.datadir.refresh import refresh
from detoxy.datadir.tables import format_location
from detoxy.datadir.validate import LONGEST_OVERSHOOT, overshoot
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.progress import progress
from detoxy.text.table import Row, parse_label, parse_seconds, read_rows

log = logging.getLogger(__name__)

_OPTIONAL = ("id", "text", "speaker", "start", "end")
_HEADINGS = {
    "audio": ("file", "file name", "path", "file path", "audio file", "audio path", "wav"),
    "label": ("toxic", "is toxic"),
    "id": ("utterance id", "utt id"),
    "text": ("transcript", "transcription", "sentence"),
    "speaker": ("speaker id", "spk", "client id"),
    "start": ("start time", "starting", "start (s)", "start (sec)", "start (seconds)", "begin"),
    "end": ("end time", "ending", "end (s)", "end (sec)", "end (seconds)", "stop"),
}
_ALIASES = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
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


def read_clips(table: Path) -> list[Utterance]:
    """A table's rows, with no audio decoded."""
    return [utterance for _, utterance in _named(_read(table, []))]


def import_table(table: Path, folder: Path, skip_unreadable: bool = False) -> Imported:
    """Decode every row's audio, and write the directory only if all is well."""
    unused: list[str] = []
    rows = _read(table, unused)
    if unused:
        log.warning("These columns are not used: %s", ", ".join(map(repr, unused)))
    utterances, faults = _decoded(_named(rows))
    if not utterances:
        raise UserError(f"{faults[0]}; no row has usable audio (paths are relative to the table)")
    if faults and not skip_unreadable:
        raise UserError(
            f"{faults[0]} ({len(faults)} of {len(rows)} rows have no usable audio; "
            "--skip-unreadable lists them and goes on)"
        )
    _check_speakers(rows)
    _write(table, folder, in_speaker_order(utterances), faults)
    return Imported(
        len(utterances),
        sum(each.label == 1 for each in utterances),
        len({each.speaker for each in utterances}),
        round(sum(each.duration or 0 for each in utterances), 3),
        sum(bool(each.text) for each in utterances),
        len(faults),
    )


def _read(table: Path, unused: list[str]) -> list[Row]:
    """`unused` is given the headings that mean nothing here."""
    rows = list(read_rows(table, ("audio", "label"), _OPTIONAL, aliases=_ALIASES, on_unused=unused.extend))
    if not rows:
        raise UserError(f"{table} has a header but no rows")
    _check_columns(table, rows, unused)
    _check_merged_speakers(rows)
    return rows


def _check_columns(table: Path, rows: list[Row], unused: list[str]) -> None:
    timed = any(row["start"] and row["end"] for row in rows)
    started = any(row["start"] for row in rows)
    for heading in unused:
        if not timed and (_ABOUT_TIME.match(heading) or (started and heading.lower().startswith("dur"))):
            raise UserError(f"{table} has the column '{heading}'; give times as start and end, in seconds")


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


def _named(rows: list[Row]) -> list[tuple[Row, Utterance]]:
    # One time such as 0,5 settles that 1,125 in the same table is not in the thousands.
    commas = any(_DECIMAL_COMMA.fullmatch(row[column]) for row in rows for column in ("start", "end"))
    sources = [_source(row, partial(parse_seconds, decimal_comma=commas)) for row in rows]
    recordings = recording_ids({source.location for source in sources})
    has_text = any(row["text"] for row in rows)
    named: dict[str, tuple[Row, Utterance]] = {}
    for row, source in zip(rows, sources, strict=True):
        name = recording = recordings[source.location]
        if source.start or source.end is not None:
            end = "end" if source.end is None else f"{round(source.end * 1000):08d}"
            name = f"{recording}_{round(source.start * 1000):08d}-{end}"
        name = one_word(row["id"]) or name
        if name in named:
            raise row.error(
                f"{name} is also on line {named[name][0].line}; each clip needs one row and its own id"
            )
        # With no speaker, a recording's clips at least stay together when the data is split.
        speaker = one_word(row["speaker"]) or recording
        text, label = row["text"] if has_text else None, row.parse("label", parse_label)
        named[name] = row, Utterance(name, speaker, text, label, source=source, recording=recording)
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
