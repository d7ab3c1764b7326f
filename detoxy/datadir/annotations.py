"""What a table says of each row: how toxic it is, its categories and its attributes."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from detoxy.datadir.attributes import is_attribute
from detoxy.datadir.categories import Categories, category_names, checked_classes, exclusive_classes
from detoxy.datadir.classes import category_name, harmless_classes, is_harmful, is_harmless
from detoxy.datadir.columns import (
    ATTRIBUTE,
    Headings,
    LabelColumns,
    Question,
    attribute_name,
    find_categories,
    find_label,
    items,
    shown,
)
from detoxy.datadir.directory import Utterance, if_split, majority
from detoxy.errors import UserError
from detoxy.text.table import Row, Sheet, find_columns, parse_share, read_sheet, unguarded

# The name under which the exclusive classes of the label itself are kept, as in class:hate.
CLASS = "class"
MOST_CLASSES = MOST_GROUPS = 100
# What people and programs write for "not known". NA may be an accent, so it counts only among labels.
_UNKNOWN = {"", "-", "\u2013", "\u2014", "?", "n/a", "#n/a", "nan", "null", "<na>"}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,:/%e\s-]*", re.IGNORECASE)
# Headings that are attributes whatever they hold, and those that are none unless the user says so.
_OF_SPEAKERS = {"accent", "age", "dialect", "ethnicity", "gender", "language", "sex"}
_NOT_GROUPS = {"corpus", "split", "set", "note", "notes", "comment", "comments"}


@dataclass(frozen=True, slots=True)
class Annotation:
    share: float
    categories: Categories = field(default_factory=dict)
    attributes: Mapping[str, str] = field(default_factory=dict)

    def on(self, row: Utterance) -> Utterance:
        attributes = dict(self.attributes)
        return replace(
            row,
            label=majority(self.share),
            share=if_split(self.share),
            corpus=attributes.pop("corpus", row.corpus),
            categories=self.categories,
            attributes=attributes,
        )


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
            group[0].lower() for group in form.required if found.keys().isdisjoint(map(str.lower, group))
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


def is_unknown(answer: str) -> bool:
    """Whether a label's cell says "not known"."""
    return answer.casefold() in _UNKNOWN or answer.upper() == "NA"


def _is_share(cell: str) -> bool:
    try:
        parse_share(cell)
    except ValueError:
        return False
    return True


def _count_or_share(cell: str) -> float:
    return float(cell) if cell.isdecimal() and len(cell) < 10 else parse_share(cell)


def _vote(cell: str) -> float:
    if (share := parse_share(cell)) not in (0, 1):
        raise ValueError(
            f"{cell!r} is no annotator's yes or no; name the columns to average, as in --label A,B or "
            "--categories NAME=A+B"
        )
    return share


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
        self.lines = list(sheet.rows)
        self.guess_attributes = not columns.attributes
        self.notes: list[str] = []
        # The names that --harmless could have meant.
        self.classes: set[str] = set()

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
            if not self.form.partial or self.headings.exactly(column or written):
                attributes[name] = self.headings.named(column or written, "--attributes")
        self.headings.take(attributes.values())
        return attributes

    def read(self) -> AnnotatedTable:
        categories: list[dict[str, float]] = [{} for _ in self.lines]
        for question in self.questions:
            for row, answer in zip(categories, self._category(question), strict=True):
                row.update(answer)
        self._settle_classes(categories)
        shares = self._label(categories) if self.label.places else self._from_categories(categories)
        if not self.form.partial and (strange := self.harmless - self.classes):
            listed = ", ".join(sorted(self.classes)) or "none"
            raise self.sheet.error(f"--harmless has {min(strange)!r}, which is no class; there are: {listed}")
        others = {self.sheet.headings[at]: self._column(at) for at in self.headings.free}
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
            for at, (line, cells) in enumerate(self.lines)
        ]
        return AnnotatedTable(rows, set(self.fixed), others, self.notes)

    def _column(self, at: int) -> list[str]:
        """Its cells, with an empty one for each that says "not known"."""
        cells = (cells[at].strip() if at < len(cells) else "" for _, cells in self.lines)
        return ["" if cell.casefold() in _UNKNOWN else cell for cell in cells]

    def _error(self, row: int, problem: str) -> UserError:
        return Row(self.sheet.path, self.lines[row][0], {}).error(problem)

    def _votes(self, question: Question) -> list[dict[int, str]]:
        """For each row, the cells that are filled in, by their place."""
        if question.guessed:
            columns = shown(self.sheet.headings, question.places)
            self.notes.append(f"These columns are taken for each annotator's {question.name}: {columns}")
        return [
            {at: cell for at, cell in zip(question.places, cells, strict=True) if not is_unknown(cell)}
            for cells in zip(*map(self._column, question.places), strict=True)
        ]

    def _means(
        self, votes: list[dict[int, str]], parse: Callable[[str], float], advice: str = ""
    ) -> list[float | None]:
        def parsed(row: int, at: int, cell: str) -> float:
            try:
                return parse(cell)
            except ValueError as error:
                raise self._error(
                    row, f"in the column {self.sheet.headings[at].lower()}, {error}{advice}"
                ) from error

        return [
            fmean([parsed(row, *vote) for vote in cells.items()]) if cells else None
            for row, cells in enumerate(votes)
        ]

    def _class_shares(self, name: str, votes: list[dict[int, str]]) -> list[dict[str, float]]:
        counts = [Counter(map(category_name, cells.values())) for cells in votes]
        if len(classes := sorted(set().union(*counts))) > MOST_CLASSES:
            raise self.sheet.error(
                f"{name} has {len(classes)} different values; a label may have {MOST_CLASSES}"
            )
        self.classes.update(classes)
        return [
            {f"{name}:{each}": row[each] / row.total() for each in classes} if row else {} for row in counts
        ]

    def _category(self, question: Question) -> list[dict[str, float]]:
        votes = self._votes(question)
        values = {cell for cells in votes for cell in cells.values()}
        if not values:
            self.notes.append(f"The category {question.name} is empty in every row")
        is_class = ":" in question.name
        # A stray word among numbers, or among yes and no, is a slip. So is a lone mark, such as x.
        words = {category_name(cell) for cell in values if not _is_share(cell)}
        if len(words) > 1 and not is_class and not any(map(_NUMBER.fullmatch, values)):
            return self._class_shares(question.name, votes)
        parse = _vote if question.guessed else _count_or_share if is_class else parse_share
        means = self._means(votes, parse, "; an empty cell means that it is not known")
        return [{} if mean is None else {question.name: mean} for mean in means]

    def _settle_classes(self, categories: list[dict[str, float]]) -> None:
        """Of classes that have a column each, counts of votes become shares, and an empty cell 0."""
        names = [question.name for question in self.questions]
        for places in exclusive_classes(names).values():
            classes = [names[place] for place in places]
            self.classes.update(name.partition(":")[2] for name in classes)
            for at, row in enumerate(categories):
                if row.keys().isdisjoint(classes):
                    continue
                values = [row.get(name, 0.0) for name in classes]
                total = sum(values) if all(value.is_integer() for value in values) else 1
                row.update((name, value / (total or 1)) for name, value in zip(classes, values, strict=True))
                try:
                    checked_classes({name: row[name] for name in classes})
                except ValueError as error:
                    raise self._error(at, str(error)) from error

    def _label(self, categories: list[dict[str, float]]) -> list[float]:
        """Each row's share. If the label has classes, they are added to `categories`."""
        votes = self._votes(self.label)
        if not all(votes):
            columns = shown(self.sheet.headings, self.label.places)
            raise self._error(votes.index({}), f"there is no label in {columns}; give one, or remove the row")
        values = {cell for cells in votes for cell in cells.values()}
        classes = set(map(category_name, values))
        harmless = harmless_classes(classes, self.harmless)
        if classes.isdisjoint(self.harmless) and all(map(_is_share, values)):
            means = self._means(votes, _vote if self.label.guessed else parse_share)
            return [mean or 0.0 for mean in means]
        if not harmless:
            raise self._unclear_label(votes, classes)
        shares = self._class_shares(CLASS, votes)
        # Two classes say no more than the label does.
        if len(classes) > 2 or self.form.partial:
            for row, more in zip(categories, shares, strict=True):
                row.update(more)
        self._note_harmless(self.label.name, classes, harmless)
        return [fmean([category_name(cell) not in harmless for cell in cells.values()]) for cells in votes]

    def _unclear_label(self, votes: list[dict[int, str]], classes: set[str]) -> UserError:
        """About the first value that is no label and, if there is such a one, no known class either."""
        strange = ((row, *vote) for row, cells in enumerate(votes) for vote in cells.items())
        row, at, cell = min(
            (vote for vote in strange if not _is_share(vote[2])),
            key=lambda vote: is_harmful(name := category_name(vote[2])) or is_harmless(name),
        )
        return self._error(
            row,
            f"in the column {self.sheet.headings[at].lower()}, {cell!r} is not a label; expected 0 or 1, "
            "true or false, toxic or non-toxic, or a share such as 0.67. If the values are exclusive classes "
            f"({', '.join(sorted(classes)[:10])}), name the harmless ones with --harmless",
        )

    def _note_harmless(self, name: str, classes: set[str], harmless: set[str]) -> None:
        toxic = ", ".join(sorted(classes - harmless)) or "none"
        self.notes.append(
            f"Of the classes of {name}, toxic: {toxic}; harmless: {', '.join(sorted(harmless))}"
        )

    def _from_categories(self, categories: list[dict[str, float]]) -> list[float]:
        """With no label, a row is as toxic as its highest category, or as its harmless ones allow."""
        names = category_names(categories)
        plain = {name for name in names if ":" not in name}
        self.classes |= plain
        innocent = plain & self.harmless or set(filter(is_harmless, plain))
        groups = [innocent] if innocent else []
        for label, places in exclusive_classes(names).items():
            classes = {names[place].partition(":")[2] for place in places}
            if not (harmless := harmless_classes(classes, self.harmless)):
                raise self.sheet.error(
                    f"there is no label, so name the harmless ones among the classes of {label} "
                    f"({', '.join(sorted(classes))}) with --harmless, or a column of labels with --label"
                )
            self._note_harmless(label, classes, harmless)
            groups.append({f"{label}:{name}" for name in harmless})
        if harmful := sorted(plain - innocent):
            but = f", or 1 less {' and '.join(sorted(innocent))} if that is higher" if innocent else ""
            self.notes.append(f"There is no label, so it is the highest of {', '.join(harmful)}{but}")
        shares = []
        for at, row in enumerate(categories):
            if not row:
                raise self._error(
                    at, "there is no label, and no category to tell it by; give one, or remove the row"
                )
            rests = (1 - sum(row[name] for name in group) for group in groups if group <= row.keys())
            shares.append(round(max([0.0, *rests, *(row.get(name, 0.0) for name in harmful)]), 12))
        return shares

    def _find_groups(self) -> None:
        """Take for attributes the columns of words that put most rows into a few groups."""
        found = []
        for at, heading in self.headings.free.items():
            name, cells = attribute_name(heading), list(filter(None, self._column(at)))
            values = {cell.casefold() for cell in cells}
            groups = len(self.lines) <= 2 * len(cells) and len(values) <= min(len(cells) / 2, MOST_GROUPS)
            words = not all(_NUMBER.fullmatch(cell) or _is_share(cell) for cell in values)
            usable = cells and is_attribute(name) and name not in (*_NOT_GROUPS, *self.attributes)
            if usable and (name in _OF_SPEAKERS or (groups and words)):
                self.attributes[name] = at
                found.append(at)
        self.headings.take(found)
        if found:
            self.notes.append(f"These columns are kept as attributes: {shown(self.sheet.headings, found)}")

    def _note_unused(self) -> None:
        unused = [repr(heading) for heading in self.headings.free.values()]
        nameless = (at for at, heading in enumerate(self.sheet.headings) if not heading)
        unused += (f"number {at + 1}, which has no heading" for at in nameless if any(self._column(at)))
        if unused:
            self.notes.append(
                f"These columns are not used: {', '.join(unused)}. To keep one, name it in --categories or "
                "--attributes"
            )

    def _attribute(self, at: int) -> list[str]:
        """Values that differ only in case or spacing are one group, under its commonest spelling."""
        cells = [" ".join(unguarded(cell).split()) for cell in self._column(at)]
        spellings: dict[str, str] = {}
        for cell, _ in sorted(Counter(cells).items(), key=lambda pair: (-pair[1], pair[0])):
            spellings.setdefault(cell.casefold(), cell)
        return [spellings[cell.casefold()] for cell in cells]
