"""A data set as label tables in the format of the DeToxy-B release, to share without its audio."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from detoxy.config.typed import nearest
from detoxy.corpora.corpus import LabelledRow, key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.search import Tree
from detoxy.corpora.tables import write_table
from detoxy.curation.folder import NO_CORPUS, Summary, claim, finish, read_labels, read_speakers
from detoxy.datadir.attributes import read_attributes
from detoxy.datadir.directory import Utterance, read_directory
from detoxy.datadir.split import SHARES
from detoxy.errors import UserError
from detoxy.preparation.own import find_sets

log = logging.getLogger(__name__)


def _names(row: Utterance) -> Iterator[str]:
    yield row.id.removeprefix(f"{row.speaker}-")
    yield row.id
    if row.source and not row.source.is_command:
        yield Path(row.source.location).stem


def _row(row: Utterance, attributes: Collection[str]) -> LabelledRow:
    """A row of a corpus that the recipe knows gets the name and times by which the recipe finds its audio."""
    title, name, shift = row.corpus or NO_CORPUS, row.id, 0.0
    corpus = CORPORA.get(key(title))
    if corpus and corpus.file_name and (known := next(filter(corpus.file_name.fullmatch, _names(row)), None)):
        title, name = corpus.name, known
        if corpus.timed and corpus.locate:
            shift = next(corpus.locate(Tree(None), [LabelledRow(title, name, "", 0, 0.0, 1.0)])).start
    start = end = None
    if row.source and row.source.end is not None:
        start, end = (round(max(time - shift, 0), 7) for time in (row.source.start, row.source.end))
    shared = {each: value for each, value in row.attributes.items() if each in attributes}
    return LabelledRow(
        title, name, row.text or "", row.label or 0, start, end, row.share, row.categories, shared
    )


def write_tables(dataset: Path, out: Path, attributes: Collection[str] = ()) -> Summary:
    """An attribute may be private, such as a speaker's name or age, so only those that are named go in."""
    folders = find_sets(dataset)
    if not folders.keys() >= SHARES.keys():
        raise UserError(f"{dataset} lacks train, dev or test; run `detoxy curate split` first")
    known = {name for folder in folders.values() for name in read_attributes(folder)}
    for name in sorted(set(attributes) - known):
        raise UserError(f"--attributes: {dataset} has no attribute {name!r}; {nearest(name, known)}")
    if kept_back := sorted(known - {*attributes, "corpus"}):
        log.warning(
            "These attributes are not shared: %s. --attributes names those to share", ", ".join(kept_back)
        )
    tables = {}
    for name, folder in folders.items():
        read_labels(folder, read_speakers(folder))
        tables[name] = {row.id: _row(row, attributes) for row in read_directory(folder)}
    owners = defaultdict(set)
    for rows in tables.values():
        for utterance, row in rows.items():
            owners[row.name].add(utterance)
    if twice := next((name for name, ids in owners.items() if len(ids) > 1), None):
        raise UserError(f"{' and '.join(sorted(owners[twice])[:2])} would both have the FileName {twice}")
    claim(out, "tables", [dataset])
    for name, table in TABLES.items():
        (out / table).unlink(missing_ok=True)
        if name in tables:
            write_table(out / table, tables[name].values())
    return finish(
        out, "tables", {"tables": [{"table": TABLES[name], "rows": len(tables[name])} for name in tables]}
    )
