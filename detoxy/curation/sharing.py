"""A data set as label tables in the format of the DeToxy-B release, to share without its audio."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from detoxy.corpora.corpus import LabelledRow, key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.search import Tree
from detoxy.corpora.tables import write_table
from detoxy.curation.folder import NO_CORPUS, Summary, claim, finish, read_labels, read_speakers
from detoxy.datadir.directory import Utterance, read_directory
from detoxy.datadir.split import SHARES
from detoxy.errors import UserError
from detoxy.preparation.own import find_sets


def _names(row: Utterance) -> Iterator[str]:
    yield row.id.removeprefix(f"{row.speaker}-")
    yield row.id
    if row.source and not row.source.is_command:
        yield Path(row.source.location).stem


def _row(row: Utterance) -> LabelledRow:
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
    return LabelledRow(
        title, name, row.text or "", row.label or 0, start, end, row.share, row.categories, row.attributes
    )


def write_tables(dataset: Path, out: Path) -> Summary:
    folders = find_sets(dataset)
    if not folders.keys() >= SHARES.keys():
        raise UserError(f"{dataset} lacks train, dev or test; run `detoxy curate split` first")
    tables = {}
    for name, folder in folders.items():
        read_labels(folder, read_speakers(folder))
        tables[name] = {row.id: _row(row) for row in read_directory(folder)}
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
