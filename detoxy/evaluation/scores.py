"""A `scores` file, with an utterance and its probability of being toxic on each line, and its other forms."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.saved import HEADER_LINES, read_saved
from detoxy.text.table import read_rows, unguarded

_HEADINGS = {
    "id": ("utt", "utt id", "utterance", "utterance id", "key", "name", "file", "file name"),
    "score": ("scores", "prob", "probability", "p toxic", "prob toxic", "toxicity", "prediction", "pred"),
}
_ALIASES = {alias: name for name, aliases in _HEADINGS.items() for alias in (name, *aliases)}
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
# None is white space. It comes last, because it may also follow one of the others.
_SEPARATORS = (";", "|", ",", None)

# A line's number, its id, its score as written, and those of its categories.
_Entry = tuple[int, str, str, dict[str, str]]


def write_scores(path: Path, ids: Iterable[str], scores: Iterable[float]) -> None:
    # Nine digits hold a float32 exactly, so no score is rounded across the threshold or into a tie.
    write_lines(path, (f"{key} {score:.9g}" for key, score in sorted(zip(ids, scores, strict=True))))


def read_scores(path: Path) -> dict[str, float]:
    return read_predictions(path)[0]


def read_predictions(
    path: Path, names: Sequence[str] = ()
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Each utterance's score, and its scores for categories. A table's columns are looked for by `names`.

    The file is Kaldi text, two delimited columns, a table whose header names an id and a score, or what
    `detoxy score` writes.
    """
    scores: dict[str, float] = {}
    categories: dict[str, dict[str, float]] = {}
    for number, key, written, further in _entries(path, names):
        try:
            if not key:
                raise ValueError("the id is empty")
            if key in scores:
                raise ValueError(f"the id {key!r} is repeated; expected one score for each")
            if further and not written:
                raise ValueError(f"{key!r} has scores for categories, but none for toxicity")
            scores[key] = _score(written, "the", key)
            if further:
                categories[key] = {name: _score(each, f"the {name}", key) for name, each in further.items()}
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from error
    if not scores:
        raise UserError(f"{path} has no scores")
    return scores, categories


def _score(written: str, which: str, key: str) -> float:
    if _NUMBER.fullmatch(written) and 0 <= (score := float(written.replace(",", "."))) <= 1:
        return score
    raise ValueError(f"{which} score of {key!r} is {written!r}; expected a number from 0 to 1")


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        cells = line.split()
        return (
            [cell[1:-1] if cell[0] == cell[-1] == '"' else cell for cell in cells] if '"' in line else cells
        )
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


def _json_entries(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[_Entry]:
    for number, line in lines:
        try:
            result = json.loads(line)
            key, further = str(result.get("id", result.get("file", ""))), result.get("categories") or {}
            written = {name: str(score) for name, score in further.items()}
        except (ValueError, AttributeError) as error:
            raise UserError(
                f"{path}, line {number}: expected a JSON object with a file and a score"
            ) from error
        if "score" not in result and "error" in result:
            raise UserError(f"{path}, line {number}: {key!r} has no score: {result['error']}")
        yield number, key, str(result.get("score", "")), written


def _table_entries(path: Path, names: Sequence[str]) -> Iterator[_Entry]:
    columns = [f"{prefix}category_{name}" for name in names for prefix in ("", "file_")]
    aliases = _ALIASES | {name: f"category_{name}" for name in names if name.lower() not in _HEADINGS}
    last = None
    for row in read_rows(path, tuple(_HEADINGS), ["file_score", *columns], aliases=aliases):
        # `detoxy score` writes a row for each segment, and the recording's scores on all of them.
        whole = "file_" * ("file_score" in row.cells)
        further = {name: cell for name in names if (cell := row[f"{whole}category_{name}".lower()])}
        entry = unguarded(row["id"]) if whole else row["id"], row[f"{whole}score"], further
        if not (whole and entry == last):
            yield row.line, *entry
        last = entry


def _entries(path: Path, names: Sequence[str]) -> Iterator[_Entry]:
    numbered = enumerate(read_saved(path, _has_scores), 1)
    lines = [(number, line) for number, line in numbered if line.strip(",;| \t\r\n")]
    top = [line for _, line in lines[:HEADER_LINES]]
    if top and re.match(r'\s*\{\s*"', top[0]):
        yield from _json_entries(path, lines)
        return
    if top and re.fullmatch(r'[-\w" ]+', top[0].strip()) and _names(top[0].split()) == list(_HEADINGS):
        # A header with spaces between its names, which is no delimited table.
        del lines[0]
    elif any(map(_is_header, top)):
        yield from _table_entries(path, names)
        return
    fits = {each: sum(_is_row(_cells(line, each)) for line in top) for each in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__) if any(fits.values()) else None
    for number, line in lines:
        key, *rest = _cells(line, separator) or [""]
        further = {}
        while rest and "=" in rest[-1]:
            name, _, further[name] = rest.pop().rpartition("=")
        yield number, key, " ".join(rest), further
