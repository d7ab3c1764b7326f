"""Telling a cell of several lines from rows that lie between two stray quotation marks.

Both are valid CSV. They differ in that swallowed lines look like the row that swallowed them.
"""

import re
from collections.abc import Sequence

_ALSO_PROSE = ("yes", "no", "true", "false")
_KINDS = re.compile(
    r"(?P<score>0?[.,][0-9]+|[01]([.,]0+)?)|(?P<number>[0-9][0-9.,:]*)"
    r"|(?P<label>true|false|yes|no|(no[nt].?)?toxic)|(?P<file>.*\w\.[a-z][a-z0-9]{1,3})",
    re.IGNORECASE,
)


def swallows_rows(cells: Sequence[str], separator: str, columns: int) -> bool:
    for at, cell in enumerate(cells):
        if separator not in cell or len(lines := re.split(r"[\r\n]+", cell)) < 2:
            continue
        # Prose has no tabs, and tab-separated files are often written with no quoting at all.
        if separator == "\t" and "\t" in cell:
            return True
        before, after = cells[:at], cells[at + 1 :]
        parts = [_split(line, separator) for line in lines]
        # Every line but the first would begin a row, and every line but the last would end one.
        begins = sum(len(each) >= max(at, 2) and _alike(before, each) for each in parts[1:])
        ends = sum(len(each) > len(after) and _alike(after[::-1], each[::-1]) for each in parts[:-1])
        if 2 * max(begins, ends) >= len(lines) - 1:
            return True
        whole = separator.join(cells).splitlines()
        if columns > 2 and all(
            len(re.findall(rf"(?<! )[{separator}](?! )", line)) == columns - 1 for line in whole
        ):
            return True
    return False


def _split(line: str, separator: str) -> list[str]:
    """A line that starts with "Yes, " or ends with ", no" is prose, though those words are labels too."""
    parts = line.split(separator)
    if all(part.startswith(" ") for part in parts[1:]):
        return ["" if part.strip().lower() in _ALSO_PROSE else part for part in parts]
    return parts


def _kind(cell: str) -> str:
    match = _KINDS.fullmatch(cell)
    return (match.lastgroup or "") if match else "text"


def _alike(row: Sequence[str], line: Sequence[str]) -> bool:
    """No column is of another kind, and one holds a score, a label or a file name in both."""
    telling = False
    for one, other in zip(map(str.strip, row), map(str.strip, line), strict=False):
        if one and other:
            kinds = {_kind(one), _kind(other)}
            if len(kinds) > 1 and kinds != {"score", "number"}:
                return False
            telling = telling or kinds <= {"score", "label", "file"}
    return telling
