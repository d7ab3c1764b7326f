"""The lines of a table, whatever program saved it: text in any usual encoding, or a workbook's sheet."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator
from datetime import time, timedelta
from itertools import chain, islice
from pathlib import Path

import python_calamine as calamine

from detoxy.errors import UserError

log = logging.getLogger(__name__)

# How far down the header may be.
HEADER_LINES = 50
# A file is read whole, and a workbook takes some twenty times its size in memory.
LARGEST_TEXT_MB, LARGEST_WORKBOOK_MB = 2000, 200
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A zip archive, and the container of .xls. The name proves nothing: programs export text as .xls too.
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# What Excel writes as plain "CSV" on Windows, by the system's language, and on a Mac.
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)), "gbk", "big5", "mac-roman")
_REMEDY = 'save it as "CSV UTF-8" or xlsx'
_CELL = re.compile(rb"[^,;\t\r\n]+.?", re.DOTALL)
# All but ASCII and the quotes, dashes and dots that the code pages of Windows have in common.
_TELLING = re.compile(rb"[\x80-\x84\x86-\x90\x98-\xff]")


def read_saved(
    path: Path,
    is_wanted: Callable[[list[str]], bool] = bool,
    recode: Callable[[Path, bytes], bytes] | None = None,
) -> Iterator[str]:
    """Lines with their ends. A row of a workbook is one line, with tabs between its cells.

    `is_wanted` picks a sheet by its top lines. `recode` may change the bytes of a text file first.
    """
    try:
        with path.open("rb") as stream:
            is_workbook = stream.peek().startswith(_WORKBOOK_MARKS)
            largest = LARGEST_WORKBOOK_MB if is_workbook else LARGEST_TEXT_MB
            if path.stat().st_size > largest * 1e6:
                raise UserError(f"{path} is larger than {largest} MB; save it in parts")
            data = stream.read()
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist") from error
    if is_workbook:
        return _sheet(path, data, is_wanted)
    data = recode(path, data) if recode else data
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(path, data), newline="")


def encoding_of(path: Path, data: bytes) -> str:
    """An encoding in which all of `data` is valid."""
    # Here, since every job imports this module and few read a user's table.
    import chardet

    sample = _telling_cells(data)
    guess = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        compat_names=False,
        include_encodings=(*_UNICODE, *_CODE_PAGES),
        no_match_encoding=None,
        empty_input_encoding="cp1252",
    )
    if (encoding := guess["encoding"]) is None:
        raise UserError(f"{path} is neither a workbook nor text in a known encoding; {_REMEDY}")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if error.end < len(data):
            _check_unmixed(path, data)
        raise UserError(f"{path} is cut off in the middle of a letter; save it again") from error
    if encoding not in _UNICODE and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        _check_unmixed(path, data)
        # An unsure guess is taken only where the commonest code page says the same.
        if guess["confidence"] < chardet.MINIMUM_THRESHOLD and text != data.decode("cp1252", "replace"):
            raise UserError(f"{path} is not UTF-8, and has too little text to show its code page; {_REMEDY}")
        log.warning("%s is read as %s; if %r is not what it says, save it as UTF-8", path, encoding, word[0])
    return encoding


def _telling_cells(data: bytes) -> bytes:
    """The other cells are left out, or a table's English would outvote its other languages."""
    if b"\0" in data:
        # In UTF-16, a comma's byte may be half of a letter.
        return data
    lines = (line for line in io.BytesIO(data) if not line.isascii())
    return b"".join(cell for line in lines for cell in _CELL.findall(line) if _TELLING.search(cell))


def _check_unmixed(path: Path, data: bytes) -> None:
    """Any bytes are valid in some code page, so one stray byte would garble a whole file of UTF-8."""
    text = data.decode(errors="replace")
    stray = text.count("\ufffd")
    if 0 < stray <= (len(text) - len(text.encode("ascii", "ignore"))) / 2:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise UserError(f"{path}, line {line} is not UTF-8, though other text is; save it all as UTF-8")


def _sheet(path: Path, data: bytes, is_wanted: Callable[[list[str]], bool]) -> Iterator[str]:
    wanted: dict[str, Iterator[str]] = {}
    first = None
    try:
        with calamine.load_workbook(io.BytesIO(data)) as book:
            for each in book.sheets_metadata:
                if (each.typ, each.visible) != (
                    calamine.SheetTypeEnum.WorkSheet,
                    calamine.SheetVisibleEnum.Visible,
                ):
                    continue
                lines = _lines(_cells(book, each.name))
                if top := list(islice(lines, HEADER_LINES)):
                    first = first or chain(top, lines)
                    if is_wanted(top):
                        wanted[each.name] = chain(top, lines)
    except calamine.PasswordError as error:
        raise UserError(f"{path} has a password; save a copy without one") from error
    except calamine.CalamineError as error:
        raise UserError(f"{path} cannot be read as a workbook ({error}); save it as CSV or xlsx") from error
    if len(wanted) > 1:
        raise UserError(
            f"{path} has such a table on each of the sheets {', '.join(map(repr, wanted))}; "
            "join them, hide all but one, or save each as a file of its own"
        )
    # With none wanted, the caller can say what the first one lacks.
    return next(iter(wanted.values()), first or iter(()))


def _cells(book: calamine.CalamineWorkbook, name: str) -> list[list[str]]:
    """Each row of a merged cell has its value, as a reader of the sheet would take it."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _lines(rows: list[list[str]]) -> Iterator[str]:
    for row in rows:
        while row and not row[-1]:
            row.pop()
        if len(row) == 1:
            # A title, or a whole line of a CSV that the spreadsheet did not split.
            yield f"{row[0]}\n"
        else:
            csv.writer(line := io.StringIO(), delimiter="\t").writerow(row)
            yield line.getvalue()


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # All the digits that a spreadsheet keeps, and a whole number with no point.
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, timedelta):
        return _text(cell.total_seconds())
    if isinstance(cell, time):
        return cell.isoformat()
    if isinstance(cell, calamine.CellError):
        return cell.value
    return " ".join(str(cell).splitlines())
