"""A `scores` file: on each line an utterance and its probability of being toxic."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.saved import HEADER_LINES, read_saved
from detoxy.text.table import read_rows

_HEADINGS = {
    "id": ("utt", "utt id", "utterance", "utterance id", "key", "name", "file", "file name"),
    "score": ("scores", "prob", "probability", "p toxic", "prob toxic", "toxicity", "prediction", "pred"),
}
_ALIASES = {alias: name for name, aliases in _HEADINGS.items() for alias in (name, *aliases)}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
# None is white space. It comes last, because it may also follow one of the others.
_SEPARATORS = (";", "|", ",", None)


def write_scores(path: Path, ids: Iterable[str], scores: Iterable[float]) -> None:
    # Nine digits hold a float32 exactly, so no score is rounded across the threshold or into a tie.
    write_lines(path, (f"{key} {score:.9g}" for key, score in sorted(zip(ids, scores, strict=True))))


def read_scores(path: Path) -> dict[str, float]:
    """Read Kaldi's text form, two delimited columns, or a table whose header names an id and a score."""
    scores: dict[str, float] = {}
    for number, key, written in _entries(path):
        where = f"{path}, line {number}"
        if not key:
            raise UserError(f"{where}: the id is empty")
        if key in scores:
            raise UserError(f"{where}: the id {key!r} is repeated; expected one score for each")
        score = float(written.replace(",", ".")) if _NUMBER.fullmatch(written) else None
        if score is None or not 0 <= score <= 1:
            raise UserError(f"{where}: the score of {key!r} is {written!r}; expected a number from 0 to 1")
        scores[key] = score
    if not scores:
        raise UserError(f"{path} has no scores")
    return scores


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return [cell[1:-1] if cell[0] == cell[-1] == '"' else cell for cell in line.split()]
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(cells: list[str]) -> list[str | None]:
    return [_ALIASES.get(re.sub(r"[\W_]+", " ", cell.lower()).strip()) for cell in cells]


def _is_header(line: str) -> bool:
    cells = re.split(r"[\s,;|]+", line)
    return any(_names(cells)) and not any(map(_NUMBER.fullmatch, cells))


def _is_row(cells: list[str]) -> bool:
    return len(cells) == 2 and len(cells[0].split()) == 1 and bool(_NUMBER.fullmatch(cells[1]))


def _has_scores(top: list[str]) -> bool:
    return any(_is_header(line) or _is_row(_cells(line, each)) for line in top for each in _SEPARATORS)


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, id and written score of each row."""
    numbered = enumerate(read_saved(path, _has_scores), 1)
    lines = [(number, line) for number, line in numbered if line.strip(",;| \t\r\n")]
    top = [line for _, line in lines[:HEADER_LINES]]
    if top and re.fullmatch(r'[-\w" ]+', top[0].strip()) and _names(top[0].split()) == list(_HEADINGS):
        # A header with spaces between its names, which is no delimited table.
        del lines[0]
    elif any(map(_is_header, top)):
        rows = read_rows(path, tuple(_HEADINGS), aliases=_ALIASES)
        yield from ((row.line, row["id"], row["score"]) for row in rows)
        return
    fits = {each: sum(_is_row(_cells(line, each)) for line in top) for each in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__) if any(fits.values()) else None
    for number, line in lines:
        key, *rest = _cells(line, separator) or [""]
        yield number, key, " ".join(rest)
