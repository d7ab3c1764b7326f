"""Writing a sheet for each annotator, and reading the votes in sheets, long or wide."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeVar

from detoxy.curation.answers import BLANK, NO_VOTE, Ballot, GivenShares, Survey, check_asked, plain
from detoxy.curation.categories import CHECKLIST, CategoryQuestion
from detoxy.curation.clips import clip_name
from detoxy.curation.sheet_columns import LABEL, Seat, SheetColumns, open_sheet
from detoxy.datadir.directory import Utterance
from detoxy.datadir.votes import is_unknown
from detoxy.errors import UserError
from detoxy.text.table import Row, parse_label, parse_share, read_rows, unguarded, write_rows

log = logging.getLogger(__name__)
T = TypeVar("T")

_SHEET_NAME = re.compile(r"\w[\w .@-]{0,99}")


def write_sheets(
    rows: Sequence[Utterance], annotators: Sequence[str], out: Path, asked: Sequence[str]
) -> None:
    """One for each annotator, so that none sees another's votes. A sheet that exists may be filled in.

    `asked` are the columns to fill in beside the label.
    """
    header = ("file", "annotator", "text", LABEL, *asked)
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
            continue
        headings: list[str] = []
        if {row["file"] for row in read_rows(sheet, ["file"], on_unused=headings.extend)} != set(files):
            raise UserError(f"{sheet} lists other clips and may hold votes; move it away first")
        if absent := [each for each in asked if each not in map(str.lower, headings)]:
            raise UserError(
                f"{sheet} has no column {absent[0]} and may hold votes; add it, or move the sheet away"
            )


def _vote(survey: Survey, cell: str) -> int:
    """With no values named, a cell may also be 1 or 0, yes or no, as in other tables of labels."""
    default = Survey()
    if (survey.toxic, survey.non_toxic) == (default.toxic, default.non_toxic):
        with suppress(ValueError):
            return survey.votes.get(cell.casefold(), parse_label(cell))
    return survey.vote(cell)


def _listed(cell: str) -> list[str]:
    """Label Studio's CSV has one choice as it is, and several as JSON."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return list(map(str, json.loads(cell)["choices"]))
    return re.split(r"[,;|+\n]", cell)


class _SheetReader:
    def __init__(self, path: Path, survey: Survey) -> None:
        self.path, self.survey = path, survey
        self.sheet = open_sheet(path, survey)
        self._rows = self.sheet.rows
        # The line and the cells of the row that is being read.
        self._line, self._cells = 0, list[str]()
        try:
            self.columns = SheetColumns(self.sheet, survey, self._holds_votes)
        except ValueError as error:
            raise self.sheet.error(str(error)) from error
        # An id may be a mere row number, so it counts only if there is no column of files.
        self._file = self.columns.fixed.get("file", self.columns.fixed.get("id"))
        # Millions of cells hold a few different words.
        remembered = lru_cache(maxsize=1024)
        self._vote = remembered(self._wide_vote if self.columns.is_wide else partial(_vote, survey))
        self._mood = remembered(survey.mood)
        self._answers = [remembered(partial(survey.answer, each)) for each in survey.categories]

    @cached_property
    def _held(self) -> list[tuple[int, list[str]]]:
        held = list(self._rows)
        self._rows = iter(held)
        return held

    def _holds_votes(self, at: int) -> bool:
        """Most, not all: a slip in an annotator's column must be reported, and not hide the column."""
        margin = 0
        for cell, count in Counter(cells[at].strip() for _, cells in self._held if at < len(cells)).items():
            try:
                margin += 2 * count * (self._wide_vote(cell) != NO_VOTE)
            except ValueError:
                margin -= count
        return margin > 0

    def _wide_vote(self, cell: str) -> int:
        """Programs fill the gaps of a wide sheet with such as NA."""
        with suppress(KeyError):
            return self.survey.votes[plain(cell)]
        return NO_VOTE if is_unknown(cell) else _vote(self.survey, cell)

    def error(self, problem: str) -> UserError:
        return Row(self.path, self._line, {}).error(problem)

    def cell(self, at: int | None) -> str:
        return self._cells[at].strip() if at is not None and at < len(self._cells) else ""

    def parse(self, at: int | None, parser: Callable[[str], T]) -> T:
        try:
            return parser(self.cell(at))
        except ValueError as error:
            raise self.error(f"in the column {self.sheet.headings[at or 0].lower()}, {error}") from error

    def files(self) -> Iterator[str]:
        """Go to each row in turn, and give its clip."""
        for row in self._rows:
            self._line, self._cells = row
            if not (file := self.cell(self._file)):
                raise self.error("expected the name of a clip in a column called file")
            yield unguarded(file)

    def _seat(self, seat: Seat) -> list[int]:
        places = seat.places
        vote = self.parse(places[LABEL], self._vote)
        answers = [vote, self.parse(places.get(self.survey.sentiment), self._mood)]
        ticked = [NO_VOTE] * len(self._answers)
        if CHECKLIST in places:
            ticked = self.parse(
                places[CHECKLIST], lambda cell: self.survey.ticked(_listed(cell), vote != NO_VOTE)
            )
        for category, parser, tick in zip(self.survey.categories, self._answers, ticked, strict=True):
            answers.append(self.parse(places[category.name], parser) if category.name in places else tick)
        return answers

    def long(self) -> Iterator[Ballot]:
        """A sheet with no column of annotators is one person's, and its name stands for them."""
        (seat,), column = self.columns.seats, self.columns.fixed.get("annotator")
        own: set[str] = set()
        shared = False
        for file in self.files():
            shared = shared or (column is not None and column < len(self._cells))
            if not (annotator := self.cell(column)):
                if shared:
                    raise self.error("the annotator is missing; give one in every row")
                if file in own:
                    raise self.error(
                        f"{file} is listed twice; expected a column called annotator to say who voted"
                    )
                own.add(file)
            yield file, unguarded(annotator) if annotator else self.path.stem, *self._seat(seat)
        if own and shared:
            raise UserError(f"{self.path} has no annotator for {min(own)}; give one in every row")

    def wide(self) -> Iterator[Ballot | GivenShares]:
        """An annotator whose cells in a row are all empty was not asked about that clip."""
        given: list[tuple[str, dict[str, float], list[str]]] = []
        own = [
            [at for topic, at in seat.places.items() if topic != self.survey.sentiment]
            for seat in self.columns.seats
        ]
        for file in self.files():
            yield file, ""
            for seat, places in zip(self.columns.seats, own, strict=True):
                if not all(is_unknown(self.cell(at)) for at in places):
                    yield file, seat.annotator, *self._seat(seat)
            if self.columns.of_clip:
                given.append((file, *self._of_clip()))
        marks = {share for _, shares, _ in given for name, share in shares.items() if ":" not in name}
        if ticks := marks == {1} and any(empty for _, _, empty in given):
            log.warning("%s marks only the categories that apply, so an empty cell counts as no", self.path)
        for file, shares, empty in given:
            yield GivenShares(file, shares | dict.fromkeys(empty if ticks else (), 0.0))

    def _of_clip(self) -> tuple[dict[str, float], list[str]]:
        """The row's categories that are nobody's votes, and those of yes or no that it leaves empty."""
        places, shares, empty = self.columns.of_clip, {}, []
        if CHECKLIST in places:
            ticked = self.parse(places[CHECKLIST], lambda cell: self.survey.ticked(_listed(cell), True))
            shares = {
                each.name: float(tick)
                for each, tick in zip(self.survey.categories, ticked, strict=True)
                if tick != NO_VOTE
            }
        for category in self.survey.categories:
            if (at := places.get(category.name)) is not None:
                shares |= self.parse(at, partial(self._shares, category))
                empty += [] if self.cell(at) or category.classes else [category.name]
        return shares, empty

    def _shares(self, category: CategoryQuestion, cell: str) -> dict[str, float]:
        try:
            answer = self.survey.answer(category, cell)
        except ValueError:
            if category.classes:
                raise
            return {category.name: parse_share(cell)}
        if answer in (NO_VOTE, BLANK):
            return {}
        return {name: float(answer == own) for name, own in category.categories.items()}


def read_votes(path: Path, survey: Survey, one_annotator: bool) -> Iterator[Ballot | GivenShares]:
    reader = _SheetReader(path, survey)
    columns = reader.columns
    if columns.is_wide and one_annotator:
        raise UserError(f"{path} has a column for each annotator; leave out --annotator-per-file")
    found = reader.wide() if columns.is_wide else reader.long()
    if (first := next(found, None)) is None:
        raise UserError(f"{path} has a header but no rows")
    yield first
    yield from found
    check_asked(path, survey, {*columns.of_clip, *(topic for seat in columns.seats for topic in seat.places)})
    if unused := columns.headings.free.values():
        log.warning(
            "These columns of %s are not used: %s. --categories and --annotators can name them",
            path,
            ", ".join(map(repr, unused)),
        )


def read_decisions(path: Path, survey: Survey) -> dict[str, int]:
    """The rows of an adjudicator's sheet that have a label, in the tool's values or the usual ones."""

    def decision(cell: str) -> int:
        try:
            return _vote(survey, cell)
        except ValueError:
            return _vote(Survey(), cell)

    reader = _SheetReader(path, Survey())
    if reader.columns.is_wide:
        raise UserError(f"{path} has no column label, for the adjudicator's decisions")
    decisions: dict[str, int] = {}
    for file in reader.files():
        vote = reader.parse(reader.columns.seats[0].places[LABEL], decision)
        if vote != NO_VOTE and decisions.setdefault(file, vote) != vote:
            raise reader.error(f"{file} has another label above")
    return decisions
