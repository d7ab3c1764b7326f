"""Spreadsheets with a row for each vote."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from detoxy.curation.answers import NO_VOTE, Ballot, Question
from detoxy.curation.clips import clip_name
from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError
from detoxy.text.table import Row, parse_label, read_rows, unguarded, write_rows

log = logging.getLogger(__name__)

_HEADINGS = {
    "file": ("file name", "original filename", "audio", "audio file", "clip", "item", "path", "wav"),
    "id": ("utterance", "utterance id", "utt id", "utt", "item id", "clip id"),
    "annotator": (
        "annotator id",
        "annotator name",
        "rater",
        "rater id",
        "worker id",
        "user",
        "username",
        "coder",
    ),
    "label": ("vote", "toxic", "is toxic", "toxicity"),
}
_SHEET_NAME = re.compile(r"\w[\w .@-]{0,99}")


def write_sheets(rows: Sequence[Utterance], annotators: Sequence[str], out: Path, sentiment: bool) -> None:
    """One for each annotator, so that none sees another's votes. A sheet that exists may be filled in."""
    header = ("file", "annotator", "text", "label", *(["sentiment"] if sentiment else []))
    files = [clip_name(row.id) for row in rows]
    for name in annotators:
        if not _SHEET_NAME.fullmatch(name):
            raise UserError(
                f"the annotator '{name}' cannot name a file; use letters, digits, '.', '-' or '@'"
            )
        if not (sheet := out / f"{name}.csv").exists():
            blank = [None] * (len(header) - 3)
            write_rows(
                sheet, header, ((file, name, row.text, *blank) for file, row in zip(files, rows, strict=True))
            )
        elif {row["file"] for row in read_rows(sheet, ["file"])} != set(files):
            raise UserError(f"{sheet} lists other clips and may hold votes; move it away first")


def _vote(question: Question, cell: str) -> int:
    """With no values named, a cell may also be 1 or 0, yes or no, as in other tables of labels."""
    default = Question()
    if (question.toxic, question.non_toxic) == (default.toxic, default.non_toxic):
        with suppress(ValueError):
            return question.votes.get(cell.casefold(), parse_label(cell))
    return question.vote(cell)


def _rows(
    path: Path, question: Question, on_unused: Callable[[list[str]], None] | None = None
) -> Iterator[Row]:
    aliases = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
    label = question.label or "label"
    if question.label:
        aliases = {heading: name for heading, name in aliases.items() if name != "label"}
    optional = ("file", "id", "annotator", question.sentiment)
    return read_rows(path, [label], optional, aliases=aliases, on_unused=on_unused)


def _file(row: Row) -> str:
    """An id may be a mere row number, so it counts only if there is no column of files."""
    if file := row.cells.get("file", row.cells.get("id")):
        return unguarded(file)
    raise row.error("expected the name of a clip in a column called file")


def read_sheet(path: Path, question: Question) -> Iterator[Ballot]:
    """A sheet with no column of annotators is one person's, and its name stands for them."""
    label, sentiment = (question.label or "label").lower(), question.sentiment.lower()
    votes: dict[str, int] = {}
    moods = {"": NO_VOTE}
    unused: list[str] = []
    own: set[str] = set()
    shared = False
    for row in _rows(path, question, unused.extend):
        file, cells = _file(row), row.cells
        shared = shared or "annotator" in cells
        if not (annotator := cells.get("annotator")):
            if shared:
                raise row.error("the annotator is missing; give one in every row")
            if file in own:
                raise row.error(
                    f"{file} is listed twice; expected a column called annotator to say who voted"
                )
            own.add(file)
        if (cell := cells.get(label, "")) not in votes:
            votes[cell] = row.parse(label, partial(_vote, question))
        if (mood := cells.get(sentiment, "")) not in moods:
            moods[mood] = row.parse(sentiment, question.mood)
        yield file, unguarded(annotator) if annotator else path.stem, votes[cell], moods[mood]
    if own and shared:
        raise UserError(f"{path} has no annotator for {min(own)}; give one in every row")
    if not votes:
        raise UserError(f"{path} has a header but no rows")
    if unused := [heading for heading in unused if heading.lower() != "text"]:
        log.warning("These columns of %s are not used: %s", path, ", ".join(map(repr, unused)))


def read_decisions(path: Path, question: Question) -> dict[str, int]:
    """The rows of an adjudicator's sheet that have a label."""
    decisions: dict[str, int] = {}
    for row in _rows(path, Question()):
        try:
            vote = _vote(question, row["label"])
        except ValueError:
            vote = row.parse("label", partial(_vote, Question()))
        if vote != NO_VOTE and decisions.setdefault(_file(row), vote) != vote:
            raise row.error(f"{_file(row)} has another label above")
    return decisions
