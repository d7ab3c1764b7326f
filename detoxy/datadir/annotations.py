"""What a table says of each row: how toxic it is, its categories and its attributes."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxy.datadir.attributes import is_attribute
from detoxy.datadir.categories import Categories
from detoxy.datadir.classes import category_name
from detoxy.datadir.columns import (
    ATTRIBUTE,
    ROLES,
    Headings,
    LabelColumns,
    Question,
    attribute_name,
    find_categories,
    find_label,
    heading_words,
    items,
    shown,
)
from detoxy.datadir.votes import Cells, Votes, is_number, is_share
from detoxy.text.table import Row, Sheet, find_columns, read_sheet, unguarded

_MOST_GROUPS = 100
# Headings that are attributes whatever they hold, and those that are none unless the user says so.
_OF_SPEAKERS = {"accent", "age", "dialect", "ethnicity", "gender", "language", "sex"}
_NOT_GROUPS = {"corpus", "split", "set", "note", "notes", "comment", "comments", "remark", "remarks"}
# A report is passed around, and shows an attribute's values. So these are never taken unasked.
_ABOUT_PEOPLE = {
    *ROLES,
    *("name", "surname", "nickname", "user", "username", "author", "by", "reviewer", "moderator"),
    *("caller", "customer", "client", "agent", "patient", "email", "mail", "phone", "address", "contact"),
}
_ADDRESS = re.compile(r"@|://")
_LONGEST_GROUP = 60


@dataclass(frozen=True, slots=True)
class Annotation:
    share: float
    categories: Categories
    attributes: dict[str, str]


@dataclass(frozen=True)
class TableForm:
    """The columns that a kind of table has beside its labels."""

    names: Sequence[str]
    aliases: Mapping[str, str]
    # Of each of these groups of names, a header needs one.
    required: Sequence[Sequence[str]]
    # Groups of headings that the label goes by, the best first.
    label: Sequence[Sequence[str]]
    # Whether a table is one of several, and so may lack a category, an attribute or a class.
    partial: bool = False
    recode: Callable[[Path, bytes], bytes] | None = None


@dataclass(frozen=True)
class AnnotatedTable:
    rows: list[tuple[Row, Annotation]]
    # The names of the form that it has.
    names: set[str]
    # The cells of each column that neither the form nor the user named, by its heading.
    others: dict[str, list[str]]
    # For the user: what was guessed, and which columns are not used.
    notes: list[str]


def read_annotated(path: Path, form: TableForm, columns: LabelColumns) -> AnnotatedTable:
    def lacks(cells: list[str]) -> list[str]:
        found = dict(find_columns(cells, form.names, form.aliases))
        absent = [
            " or ".join(group).lower()
            for group in form.required
            if found.keys().isdisjoint(map(str.lower, group))
        ]
        headings = Headings(cells, found.values())
        try:
            questions = find_categories(headings, columns.categories)
            questions.append(find_label(headings, columns.label, form.label))
        except ValueError:
            # It is the header, with a fault that is reported below. A title has no second column.
            return absent if len(cells) > 1 else [*absent, form.label[0][0]]
        return absent if any(each.places for each in questions) else [*absent, form.label[0][0]]

    required = ", ".join(" or ".join(group) for group in form.required)
    expected = f"{required}, and {form.label[0][0]} or the columns that --label or --categories names"
    sheet = read_sheet(path, lacks, expected, form.recode)
    return _TableReader(sheet, form, columns).read()


def _makes_groups(column: list[str]) -> bool:
    cells = list(filter(None, column))
    values = {cell.casefold() for cell in cells}
    few = 2 <= len(values) <= min(len(cells) / 2, _MOST_GROUPS)
    words = not all(is_number(cell) or is_share(cell) for cell in values)
    return len(column) <= 2 * len(cells) and few and words


class _TableReader:
    def __init__(self, sheet: Sheet, form: TableForm, columns: LabelColumns) -> None:
        self.sheet, self.form = sheet, form
        self.fixed = sheet.columns(form.names, form.aliases)
        self.headings = Headings(sheet.headings, self.fixed.values())
        self.harmless = {category_name(each) for each in items(columns.harmless)}
        try:
            self.questions = self._categories(columns.categories)
            self.attributes = self._attributes(columns.attributes)
            self.label = find_label(self.headings, columns.label, form.label)
        except ValueError as error:
            raise sheet.error(str(error)) from error
        self.cells = Cells(sheet)
        self.guess_attributes = not columns.attributes
        self.notes: list[str] = []

    def _categories(self, listed: Sequence[str]) -> list[Question]:
        questions = find_categories(self.headings, listed)
        if not self.form.partial and (absent := [each.name for each in questions if not each.places]):
            raise ValueError(self.headings.absent(absent[0], "--categories"))
        return [each for each in questions if each.places]

    def _attributes(self, listed: Sequence[str]) -> dict[str, int]:
        attributes = {}
        for item in items(listed) or self.headings.declared(ATTRIBUTE):
            written, _, column = (part.strip() for part in item.partition("="))
            if not is_attribute(name := attribute_name(written)) or name in attributes:
                raise ValueError(
                    f"an attribute cannot be called {written!r}; write --attributes NAME={written}"
                )
            column = column or (
                ATTRIBUTE + written if self.headings.exactly(ATTRIBUTE + written) else written
            )
            if not self.form.partial or self.headings.exactly(column):
                attributes[name] = self.headings.named(column, "--attributes")
        self.headings.take(attributes.values())
        return attributes

    def read(self) -> AnnotatedTable:
        votes = Votes(self.cells, self.harmless, self.form.partial, self.notes)
        shares, categories = votes.read(self.label, self.questions)
        others = {self.sheet.headings[at]: self.cells.column(at) for at in self.headings.free}
        if self.guess_attributes:
            self._find_groups()
        self._note_unused()
        values = {name: self._attribute(at) for name, at in self.attributes.items()}
        rows = [
            (
                self.sheet.row(line, cells, self.fixed),
                Annotation(
                    shares[at], categories[at], {name: each[at] for name, each in values.items() if each[at]}
                ),
            )
            for at, (line, cells) in enumerate(self.cells.lines)
        ]
        return AnnotatedTable(rows, set(self.fixed), others, self.notes)

    def _find_groups(self) -> None:
        """Take for attributes the columns of words that put most rows into a few groups."""
        found = []
        for at, heading in self.headings.free.items():
            name, cells = attribute_name(heading), self.cells.column(at)
            usable = any(cells) and is_attribute(name) and name not in (*_NOT_GROUPS, *self.attributes)
            if usable and (
                name in _OF_SPEAKERS or (_makes_groups(cells) and not self._is_private(at, cells))
            ):
                self.attributes[name] = at
                found.append(at)
        self.headings.take(found)
        if found:
            self.notes.append(f"These columns are kept as attributes: {shown(self.sheet.headings, found)}")

    def _is_private(self, at: int, cells: list[str]) -> bool:
        """Whether a column may name people, or quote them. A value for each speaker is as good as a name."""
        values = set(filter(None, cells))
        if not _ABOUT_PEOPLE.isdisjoint(heading_words(self.sheet.headings[at]).split()):
            return True
        if any(len(value) > _LONGEST_GROUP or _ADDRESS.search(value) for value in values):
            return True
        if (place := self.fixed.get("speaker")) is None:
            return False
        pairs = {pair for pair in zip(cells, self.cells.column(place), strict=True) if pair[0]}
        return len(pairs) == len(values) == len({speaker for _, speaker in pairs})

    def _note_unused(self) -> None:
        unused = [repr(heading) for heading in self.headings.free.values()]
        nameless = (at for at, heading in enumerate(self.sheet.headings) if not heading)
        unused += (f"number {at + 1}, which has no heading" for at in nameless if any(self.cells.column(at)))
        if unused:
            self.notes.append(
                f"These columns are not used: {', '.join(unused)}. To keep one, name it in --categories, "
                "--attributes or --label"
            )

    def _attribute(self, at: int) -> list[str]:
        """Values that differ only in case or spacing are one group, under its commonest spelling."""
        cells = self.cells.column(at)
        # pandas saves 20 as 20.0 in a column that has an empty cell.
        values = {
            cell: re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(unguarded(cell).split())) for cell in set(cells)
        }
        spellings: dict[str, str] = {}
        for value, _ in sorted(
            Counter(map(values.__getitem__, cells)).items(), key=lambda pair: (-pair[1], pair[0])
        ):
            spellings.setdefault(value.casefold(), value)
        return [spellings[values[cell].casefold()] for cell in cells]
