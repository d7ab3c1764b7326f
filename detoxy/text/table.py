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
    names = {_plain(name): name.lower() for name in (*required, *optional)}
    others = {_plain(alias): name.lower() for alias, name in (aliases or {}).items()}

    def has_header(top: list[str]) -> bool:
        return isinstance(_find_header(top, required, names, others), _Header)

    lines = read_saved(path, has_header, recode)
    top = list(islice(lines, HEADER_LINES))
    if not isinstance(found := _find_header(top, required, names, others), _Header):
        raise UserError(
            f"{path} has no column {' or '.join(found)}; expected a header with {', '.join(required)}, "
            "in a workbook or separated by commas, tabs or semicolons"
        )
    above, separator, header, columns = found
    wanted = [name for name, _ in columns]
    if twice := [name for name in wanted if wanted.count(name) > 1]:
        raise UserError(f"{path}, line {above}: there are two columns for {twice[0]}; remove one")
    if on_unused:
        used = {at for _, at in columns}
        on_unused([cell.strip() for at, cell in enumerate(header) if at not in used and cell.strip()])
    reader = csv.reader(chain(top[above:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            row, count = Row(path, line, {}), len(cells)
            for name, at in columns:
                if at < count:
                    row.cells[name] = cells[at].strip()
            line = above + reader.line_num + 1
            if cells == header or not "".join(cells).strip():
                continue
            if line > row.line + 1 and swallows_rows(cells, separator, len(header)):
                raise row.error(
                    f"a quotation mark is not closed until line {line - 1}, which makes one cell of several "
                    "rows; remove both marks or, if it is one cell, its line breaks"
                )
            if count > len(header) and any(map(str.strip, cells[len(header) :])):
                raise row.error(
                    f"there are {count} cells under {len(header)} headings; "
                    f"give each column a heading, and put a cell that holds {separator!r} in quotes"
                )
            yield row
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


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


class _Header(NamedTuple):
    last_line: int
    separator: str
    cells: list[str]
    # The position of each column that is wanted.
    columns: list[tuple[str, int]]


def _find_header(
    top: list[str], required: Sequence[str], names: dict[str, str], others: dict[str, str]
) -> _Header | list[str]:
    """The header, or else the columns that the likeliest line lacks."""
    missing = [name.lower() for name in required]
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
            plain = [_plain(cell) for cell in header]
            columns = [(names[cell], at) for at, cell in enumerate(plain) if cell in names]
            named = dict(columns)
            columns += [
                (others[cell], at)
                for at, cell in enumerate(plain)
                if cell in others and others[cell] not in named
            ]
            absent = [name.lower() for name in required if name.lower() not in dict(columns)]
            if not absent:
                return _Header(above + reader.line_num, separator, header, columns)
            missing = min(missing, absent, key=len)
    return missing
