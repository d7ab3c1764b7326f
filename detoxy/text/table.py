"""The one reader and writer of tables, as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.text.saved import HEADER_LINES, read_saved
from detoxy.text.stray_quotes import swallows_rows

T = TypeVar("T")

SEPARATORS = ",\t;|"
_LABELS = {
    **dict.fromkeys(("1", "true", "yes", "toxic"), 1),
    **dict.fromkeys(("0", "false", "no", "nontoxic", "nottoxic"), 0),
}
_DECIMAL = re.compile(r"([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?", re.IGNORECASE)
_SHARE = re.compile(
    rf"(?P<number>{_DECIMAL.pattern})\s*((?P<percent>%)|[/\u2044]\s*(?P<of>[0-9]{{1,9}}))?", re.IGNORECASE
)
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([,. \xa0\u202f'])[0-9]{3}(?:\2[0-9]{3})*)(?!\2)[.,]([0-9]+)")
_CLOCK = re.compile(r"([0-9]+):([0-5]?[0-9]):([0-5]?[0-9](?:[.,][0-9]+)?)")
_MINUTES = re.compile(r"()([0-9]+):([0-5][0-9][.,][0-9]+)")
_LONGEST_SECONDS = 1e7
# What a spreadsheet would take for a formula, a number, a date or a truth value, after any apostrophes.
_NOT_TEXT = re.compile(r"'*(\s*[=+\-@]|[\t\r]|(?=\D*\d)[\d\We]+\Z|(true|false)\Z)", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    """The cells that were asked for, stripped, by lower-case column name. An absent column has no key."""

    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """A cell, which is empty if its column is absent."""
        return self.cells.get(column, "")

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")

    def parse(self, column: str, parser: Callable[[str], T]) -> T:
        try:
            return parser(self[column])
        except ValueError as error:
            raise self.error(f"in the column {column}, {error}") from error


@lru_cache(maxsize=64)
def parse_label(cell: str) -> int:
    """1 for toxic. Raises ValueError, which `Row.parse` turns into a message with the line."""
    word = re.sub(r"(?<=[a-z])[-_\s\u2010-\u2015]+(?=t)|(?<=^[01])[.,]0+$", "", cell.strip().lower())
    if word not in _LABELS:
        raise ValueError(f"{cell!r} is not a label; expected 0 or 1, true or false, toxic or non-toxic")
    return _LABELS[word]


@lru_cache(maxsize=4096)
def parse_share(cell: str) -> float:
    """A label, or the share of annotators who gave it: 0.67, 0,67, 67 % or 2/3. Raises ValueError."""
    if number := _SHARE.fullmatch(unicodedata.normalize("NFKC", cell).strip()):
        whole = 100 if number["percent"] else int(number["of"] or 1)
        if whole and (share := float(number["number"].replace(",", ".")) / whole) <= 1:
            return share
    else:
        with suppress(ValueError):
            return float(parse_label(cell))
    raise ValueError(
        f"{cell!r} is not a label; expected 0 or 1, true or false, toxic or non-toxic, "
        "or a share such as 0.67, 67 % or 2/3"
    )


def parse_seconds(cell: str, decimal_comma: bool = False) -> float:
    """Decimal seconds, H:MM:SS or M:SS.s. Raises ValueError, as `parse_label` does."""
    cell = cell.strip()
    if not decimal_comma and re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", cell):
        meanings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise ValueError(f"{cell!r} could mean {meanings} seconds; write it as one of those")
    if clock := _CLOCK.fullmatch(cell) or _MINUTES.fullmatch(cell):
        seconds = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    elif grouped := _GROUPED.fullmatch(cell):
        seconds = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    elif _DECIMAL.fullmatch(cell):
        seconds = float(cell.replace(",", "."))
    else:
        raise ValueError(f"{cell!r} is not a time; expected seconds, such as 83.5, or H:MM:SS")
    if seconds > _LONGEST_SECONDS:
        raise ValueError(f"{cell!r} is more than {_LONGEST_SECONDS:.0f} seconds")
    return seconds


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """For formats that are UTF-8 by definition, such as Kaldi's. `read_saved` takes a user's table."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist") from error


def read_rows(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    recode: Callable[[Path, bytes], bytes] | None = None,
    aliases: Mapping[str, str] | None = None,
    on_unused: Callable[[list[str]], None] | None = None,
) -> Iterator[Row]:
    """The rows below the first line that names every `required` column.

    `aliases` maps other headings to those names. Where a table has both, the name itself is taken.
    `on_unused` is given the headings that were not asked for, before the first row.
    """
    names = [*required, *optional]

    def lacks(headings: list[str]) -> list[str]:
        found = dict(find_columns(headings, names, aliases))
        return [name.lower() for name in required if name.lower() not in found]

    sheet = read_sheet(path, lacks, ", ".join(required), recode)
    columns = sheet.columns(names, aliases)
    if on_unused:
        on_unused([cell for at, cell in enumerate(sheet.headings) if at not in columns.values() and cell])
    for line, cells in sheet.rows:
        yield sheet.row(line, cells, columns)


def find_columns(
    headings: Sequence[str], names: Iterable[str], aliases: Mapping[str, str] | None = None
) -> list[tuple[str, int]]:
    """The lower-case name and the position of each heading that is one of `names`, or an alias of one."""
    plain = [plain_heading(cell) for cell in headings]
    wanted = {plain_heading(name): name.lower() for name in names}
    columns = [(wanted[cell], at) for at, cell in enumerate(plain) if cell in wanted]
    named = dict(columns)
    others = {plain_heading(alias): name.lower() for alias, name in (aliases or {}).items()}
    return columns + [
        (others[cell], at) for at, cell in enumerate(plain) if cell in others and others[cell] not in named
    ]


@dataclass(frozen=True)
class Sheet:
    """A table whose columns are still to be chosen."""

    path: Path
    header_line: int
    headings: list[str]
    # The line and the cells of each row. A row may end before its last headings do.
    rows: Iterator[tuple[int, list[str]]]

    def error(self, problem: str) -> UserError:
        return Row(self.path, self.header_line, {}).error(problem)

    def columns(self, names: Iterable[str], aliases: Mapping[str, str] | None = None) -> dict[str, int]:
        columns: dict[str, int] = {}
        for name, at in find_columns(self.headings, names, aliases):
            if columns.setdefault(name, at) != at:
                raise self.error(f"there are two columns for {name}; remove one")
        return columns

    def row(self, line: int, cells: list[str], columns: Mapping[str, int]) -> Row:
        count = len(cells)
        return Row(self.path, line, {name: cells[at].strip() for name, at in columns.items() if at < count})


def read_sheet(
    path: Path,
    lacks: Callable[[list[str]], list[str]],
    expected: str,
    recode: Callable[[Path, bytes], bytes] | None = None,
) -> Sheet:
    """The table below the first line in whose cells `lacks` misses no column. `expected` describes that."""
    lines = read_saved(path, lambda top: isinstance(_find_header(top, lacks), _Header), recode)
    top = list(islice(lines, HEADER_LINES))
    if not isinstance(header := _find_header(top, lacks), _Header):
        raise UserError(
            f"{path} has no column {' or '.join(header)}; expected a header with {expected}, "
            "in a workbook or separated by commas, tabs or semicolons"
        )
    rows = _body(path, chain(top[header.last_line :], lines), header)
    return Sheet(path, header.last_line, [cell.strip() for cell in header.cells], rows)


def _body(path: Path, lines: Iterable[str], found: "_Header") -> Iterator[tuple[int, list[str]]]:
    above, separator, header = found
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            first, line = line, above + reader.line_num + 1
            if cells == header or not "".join(cells).strip():
                continue
            if line > first + 1 and swallows_rows(cells, separator, len(header)):
                raise Row(path, first, {}).error(
                    f"a quotation mark is not closed until line {line - 1}, which makes one cell of several "
                    "rows; remove both marks or, if it is one cell, its line breaks"
                )
            if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
                raise Row(path, first, {}).error(
                    f"there are {len(cells)} cells under {len(header)} headings; "
                    f"give each column a heading, and put a cell that holds {separator!r} in quotes"
                )
            yield first, cells
    except csv.Error as error:
        raise Row(path, line, {}).error(
            f"a quotation mark is not closed where its cell ends, or a cell is too long ({error}); "
            'put such a cell in quotes and double those inside it, as in "a ""b"" c"'
        ) from error


def write_rows(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig"
) -> None:
    """A CSV whose strings stay text in a spreadsheet. Excel needs the default's BOM to read it as UTF-8."""
    with atomic(path) as scratch, scratch.open("w", encoding=encoding, newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in row)


def guarded(cell: str) -> str:
    """A cell with an apostrophe in front, if a spreadsheet would otherwise not keep it as text."""
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that `guarded` may have put in front."""
    return cell[1:] if cell[:1] == "'" and _NOT_TEXT.match(cell) else cell


def plain_heading(heading: str) -> str:
    """What is left to tell headings apart: neither case nor punctuation counts."""
    return re.sub(r"[\W_]", "", heading.lower())


class _Header(NamedTuple):
    last_line: int
    separator: str
    cells: list[str]


def _find_header(top: list[str], lacks: Callable[[list[str]], list[str]]) -> _Header | list[str]:
    """The header, or else the columns that the likeliest line lacks."""
    missing = lacks([])
    for above, line in enumerate(top):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            # A heading may be wrapped over lines.
            reader = csv.reader(top[above:], delimiter=separator, skipinitialspace=True)
            try:
                header = next(reader)
            except csv.Error:
                continue
            if any(len(cell.splitlines()) > 1 and separator in cell for cell in header):
                continue
            if not (absent := lacks(header)):
                return _Header(above + reader.line_num, separator, header)
            missing = min(missing, absent, key=len)
    return missing
