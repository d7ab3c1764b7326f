"""Label tables in the format of the DeToxy-B release."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from detoxy.corpora.corpus import Row, key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.repair import DAMAGED, recode, repair
from detoxy.errors import UserError
from detoxy.text import table

_REQUIRED = ("Dataset", "FileName", "text", "label2a")
_TIMES = ("starting", "ending")


def _row(line: table.Row) -> Row:
    corpus, name = key(line["dataset"]), table.unguarded(line["filename"])
    if not corpus:
        raise line.error("Dataset is empty; expected the name of a corpus")
    if name.split() != [name] or not name.isprintable():
        raise line.error(f"FileName is {name!r}; expected one word, such as LJ001-0001")
    timed = corpus in CORPORA and CORPORA[corpus].timed
    start, end = (line.parse(time, table.parse_seconds) if timed and line[time] else None for time in _TIMES)
    text = table.unguarded(line["text"])
    text = repair(text, corpus) if corpus in DAMAGED else text
    return Row(corpus, name, " ".join(text.split()), line.parse("label2a", table.parse_label), start, end)


def _lines(paths: Sequence[Path]) -> Iterator[table.Row]:
    for path in paths:
        yield from table.read_rows(path, _REQUIRED, _TIMES, recode=recode)


def write_table(path: Path, rows: Iterable[Row]) -> None:
    cells = (
        (
            CORPORA[row.corpus].title if row.corpus in CORPORA else row.corpus,
            row.name,
            row.text,
            row.label,
            row.start,
            row.end,
        )
        for row in rows
    )
    table.write_rows(path, (*_REQUIRED, *map(str.title, _TIMES)), cells, "utf-8")


def read_tables(paths: Sequence[Path]) -> list[Row]:
    """The rows of one set, which may be spread over several tables."""
    rows: list[Row] = []
    first_seen: dict[str, tuple[Path, int]] = {}
    for line in _lines(paths):
        rows.append(row := _row(line))
        if row.name in first_seen:
            path, number = first_seen[row.name]
            raise line.error(f"{row.name} is already on line {number} of {path}; remove one of the rows")
        first_seen[row.name] = line.path, line.line
    if not rows:
        raise UserError(f"{paths[0]} has no rows")
    return rows
