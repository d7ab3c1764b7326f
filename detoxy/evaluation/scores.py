"""A `scores` file: on each line an utterance and its probability of being toxic."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.table import open_text, read_rows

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
        return [cell.strip('"') for cell in line.split()] if '"' in line else line.split()
    row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(cells: list[str]) -> list[str | None]:
    return [_ALIASES.get(re.sub(r"[\W_]+", " ", cell.lower())) for cell in cells]


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, id and written score of each row."""
    with open_text(path) as stream:
        lines = [(number, line) for number, line in enumerate(stream, 1) if line.strip(",;| \t\r\n")]
    if not lines:
        return
    first = lines[0][1]
    for separator in _SEPARATORS:
        cells = _cells(first, separator)
        if len(cells) == 2 and len(cells[0].split()) == 1 and _NUMBER.fullmatch(cells[1]):
            break
    else:
        if _names(first.split()) == ["id", "score"] and not first.split()[0].endswith((",", ";", "|")):
            separator, lines = None, lines[1:]
        elif len(first.split()) == 2 and any(_is_kaldi(line) for _, line in lines[1:2]) and "\t" not in first:
            # Not a header, but a first row with a bad score, which gets the usual message.
            separator = None
        else:
            rows = read_rows(path, tuple(_HEADINGS), aliases=_ALIASES)
            yield from ((row.line, row["id"], row["score"]) for row in rows)
            return
    for number, line in lines:
        key, *rest = _cells(line, separator) or [""]
        yield number, key, " ".join(rest)


def _is_kaldi(line: str) -> bool:
    cells = line.split()
    return len(cells) == 2 and bool(_NUMBER.fullmatch(cells[1])) and not cells[0].endswith((",", ";", "|"))
