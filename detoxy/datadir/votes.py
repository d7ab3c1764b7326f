"""The cells of a table's label and categories as shares: numbers, votes, or the names of classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from detoxy.datadir.categories import category_names, checked_classes, exclusive_classes
from detoxy.datadir.classes import category_name, harmless_classes, is_harmful, is_harmless
from detoxy.datadir.columns import Question, shown
from detoxy.errors import UserError
from detoxy.text.table import Row, Sheet, parse_share

# The name under which the exclusive classes of the label itself are kept, as in class:hate.
CLASS = "class"
MOST_CLASSES = 100
# What people and programs write for "not known". NA may be an accent, so it counts only among labels.
_UNKNOWN = {"", "-", "\u2013", "\u2014", "?", "n/a", "#n/a", "nan", "null", "<na>"}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,:/%e\s-]*", re.IGNORECASE)


def is_unknown(answer: str) -> bool:
    """Whether a label's cell says "not known"."""
    return answer.casefold() in _UNKNOWN or answer.upper() == "NA"


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_share(cell: str) -> bool:
    try:
        parse_share(cell)
    except ValueError:
        return False
    return True


def _count_or_share(cell: str) -> float:
    return float(cell) if cell.isdecimal() and len(cell) < 10 else parse_share(cell)


def _listed(cell: str) -> list[str]:
    """The names in a list, as people type it or Python prints it."""
    return [category_name(part.strip("[]'\" ")) for part in re.split(r"[,;|\n]", cell)]


def _vote(cell: str) -> float:
    if (share := parse_share(cell)) not in (0, 1):
        raise ValueError(
            f"{cell!r} is no annotator's yes or no; name the columns to average, as in --label A,B or "
            "--categories NAME=A+B"
        )
    return share


class Cells:
    """A sheet, a column at a time."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.lines = sheet, list(sheet.rows)

    def column(self, at: int) -> list[str]:
        """Its cells, with an empty one for each that says "not known"."""
        cells = (cells[at].strip() if at < len(cells) else "" for _, cells in self.lines)
        return ["" if cell.casefold() in _UNKNOWN else cell for cell in cells]

    def error(self, row: int, problem: str) -> UserError:
        return Row(self.sheet.path, self.lines[row][0], {}).error(problem)


class Votes:
    """`harmless` are the classes that the user calls so. What is guessed is added to `notes`."""

    def __init__(self, cells: Cells, harmless: set[str], partial: bool, notes: list[str]) -> None:
        self.cells, self.sheet, self.harmless, self.partial, self.notes = (
            cells,
            cells.sheet,
            harmless,
            partial,
            notes,
        )
        # The names that --harmless could have meant.
        self.classes: set[str] = set()

    def read(
        self, label: Question, questions: Sequence[Question]
    ) -> tuple[list[float], list[dict[str, float]]]:
        """Each row's share of toxicity, and its categories."""
        categories: list[dict[str, float]] = [{} for _ in self.cells.lines]
        for question in questions:
            for row, answer in zip(categories, self._category(question), strict=True):
                row.update(answer)
        self._settle_classes([question.name for question in questions], categories)
        shares = self._label(label, categories) if label.places else self._from_categories(categories)
        if not self.partial and (strange := self.harmless - self.classes):
            listed = ", ".join(sorted(self.classes)) or "none"
            raise self.sheet.error(f"--harmless has {min(strange)!r}, which is no class; there are: {listed}")
        return shares, categories

    def _votes(self, question: Question) -> list[dict[int, str]]:
        """For each row, the cells that are filled in, by their place."""
        if question.guessed:
            columns = shown(self.sheet.headings, question.places)
            self.notes.append(f"These columns are taken for each annotator's {question.name}: {columns}")
        rows = list(zip(*map(self.cells.column, question.places), strict=True))
        filled = {
            cells: {at: cell for at, cell in zip(question.places, cells, strict=True) if not is_unknown(cell)}
            for cells in set(rows)
        }
        votes = [filled[cells] for cells in rows]
        self._check_no_lists(votes)
        return votes

    def _check_no_lists(self, votes: list[dict[int, str]]) -> None:
        """`insult, threat` beside `insult` is not a class of its own, whereas `Yes, mildly` may be."""
        values = {cell for cells in votes for cell in cells.values()}
        words = {cell: _listed(cell) for cell in values if not is_number(cell)}
        alone = {parts[0] for parts in words.values() if len(parts) == 1}
        lists = {cell for cell, parts in words.items() if len(parts) > 1 and not alone.isdisjoint(parts)}
        for row, cells in enumerate(votes if lists else ()):
            for at in (at for at, cell in cells.items() if cell in lists):
                raise self.cells.error(
                    row,
                    f"in the column {self.sheet.headings[at].lower()}, {cells[at]!r} lists several answers; "
                    "give each category a column of its own, with 0 or 1",
                )

    def _means(
        self, votes: list[dict[int, str]], parse: Callable[[str], float], advice: str = ""
    ) -> list[float | None]:
        def parsed(row: int, at: int, cell: str) -> float:
            try:
                return parse(cell)
            except ValueError as error:
                raise self.cells.error(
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
        words = {category_name(cell) for cell in values if not is_share(cell)}
        if len(words) > 1 and not is_class and not any(map(is_number, values)):
            return self._class_shares(question.name, votes)
        parse = _vote if question.guessed else _count_or_share if is_class else parse_share
        means = self._means(votes, parse, "; an empty cell means that it is not known")
        return [{} if mean is None else {question.name: mean} for mean in means]

    def _settle_classes(self, names: list[str], categories: list[dict[str, float]]) -> None:
        """Of classes that have a column each, counts of votes become shares, and an empty cell 0."""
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
                    advice = "if they are not exclusive, drop the colon, as in --categories NAME=COLUMN"
                    raise self.cells.error(at, f"{error}; {advice}") from error

    def _label(self, label: Question, categories: list[dict[str, float]]) -> list[float]:
        """Each row's share. If the label has classes, they are added to `categories`."""
        votes = self._votes(label)
        if not all(votes):
            columns = shown(self.sheet.headings, label.places)
            raise self.cells.error(
                votes.index({}), f"there is no label in {columns}; give one, or remove the row"
            )
        values = {cell for cells in votes for cell in cells.values()}
        classes = set(map(category_name, values))
        harmless = harmless_classes(classes, self.harmless)
        if classes.isdisjoint(self.harmless) and all(map(is_share, values)):
            means = self._means(votes, _vote if label.guessed else parse_share)
            return [mean or 0.0 for mean in means]
        if not harmless:
            raise self._unclear_label(votes, classes)
        shares = self._class_shares(CLASS, votes)
        # Two classes say no more than the label does.
        if len(classes) > 2 or self.partial:
            for row, more in zip(categories, shares, strict=True):
                row.update(more)
        self._note_harmless(label.name, classes, harmless)
        return [fmean([category_name(cell) not in harmless for cell in cells.values()]) for cells in votes]

    def _unclear_label(self, votes: list[dict[int, str]], classes: set[str]) -> UserError:
        """About the first value that is no label and, if there is such a one, no known class either."""
        strange = ((row, *vote) for row, cells in enumerate(votes) for vote in cells.items())
        row, at, cell = min(
            (vote for vote in strange if not is_share(vote[2])),
            key=lambda vote: is_harmful(name := category_name(vote[2])) or is_harmless(name),
        )
        return self.cells.error(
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
                raise self.cells.error(
                    at, "there is no label, and no category to tell it by; give one, or remove the row"
                )
            rests = (1 - sum(row[name] for name in group) for group in groups if group <= row.keys())
            shares.append(round(max([0.0, *rests, *(row.get(name, 0.0) for name in harmful)]), 12))
        return shares
