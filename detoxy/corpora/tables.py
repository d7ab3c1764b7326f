"""Label tables in the format of the DeToxy-B release."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from detoxy.corpora.corpus import LabelledRow, key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.repair import DAMAGED, recode, repair
from detoxy.datadir.annotations import Annotation, TableForm, read_annotated
from detoxy.datadir.categories import category_names
from detoxy.datadir.columns import ATTRIBUTE, CATEGORY, LabelColumns
from detoxy.datadir.directory import if_split, majority
from detoxy.errors import UserError
from detoxy.text import table

_REQUIRED, _LABEL, _TIMES = ("Dataset", "FileName", "text"), "label2a", ("starting", "ending")
_FORM = TableForm(
    [*_REQUIRED, *_TIMES], {}, [[name] for name in _REQUIRED], [[_LABEL]], partial=True, recode=recode
)


def _row(line: table.Row, annotation: Annotation) -> LabelledRow:
    corpus, name = key(line["dataset"]), table.unguarded(line["filename"])
    if not corpus:
        raise line.error("Dataset is empty; expected the name of a corpus")
    if name.split() != [name] or not name.isprintable():
        raise line.error(f"FileName is {name!r}; expected one word, such as LJ001-0001")
    timed = corpus in CORPORA and CORPORA[corpus].timed
    start, end = (line.parse(time, table.parse_seconds) if timed and line[time] else None for time in _TIMES)
    text = table.unguarded(line["text"])
    text = repair(text, corpus) if corpus in DAMAGED else text
    label, share = majority(annotation.share), if_split(annotation.share)
    return LabelledRow(
        corpus,
        name,
        " ".join(text.split()),
        label,
        start,
        end,
        share,
        annotation.categories,
        annotation.attributes,
    )


def write_table(path: Path, rows: Iterable[LabelledRow]) -> None:
    """Categories and attributes get headings by which `read_tables` knows them."""
    rows = list(rows)
    categories = category_names(row.categories for row in rows)
    attributes = sorted({name for row in rows for name in row.attributes})
    header = [*_REQUIRED, _LABEL, *map(str.title, _TIMES)]
    header += [*(CATEGORY + name for name in categories), *(ATTRIBUTE + name for name in attributes)]
    cells = (
        (
            CORPORA[row.corpus].title if row.corpus in CORPORA else row.corpus,
            row.name,
            row.text,
            row.label if row.share is None else row.share,
            row.start,
            row.end,
            *map(row.categories.get, categories),
            *map(row.attributes.get, attributes),
        )
        for row in rows
    )
    table.write_rows(path, header, cells, "utf-8")


def read_tables(
    paths: Sequence[Path], columns: LabelColumns | None = None, notes: list[str] | None = None
) -> list[LabelledRow]:
    """The rows of one set, which may be spread over several tables. `notes` is told how they were read."""
    rows: list[LabelledRow] = []
    first_seen: dict[str, tuple[Path, int]] = {}
    for path in paths:
        read = read_annotated(path, _FORM, columns or LabelColumns())
        if notes is not None:
            notes += (f"{path}: {note}" for note in read.notes)
        for line, annotation in read.rows:
            rows.append(row := _row(line, annotation))
            if row.name in first_seen:
                other, number = first_seen[row.name]
                raise line.error(f"{row.name} is already on line {number} of {other}; remove one of the rows")
            first_seen[row.name] = line.path, line.line
    if not rows:
        raise UserError(f"{paths[0]} has no rows")
    return rows
