"""Civil Comments, as Kaggle's CSV, the Hugging Face Hub's parquet, or JSON Lines."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from detoxy.corpora.corpus import Archive, Root, TextCorpus, labelled_text
from detoxy.corpora.search import Tree
from detoxy.datadir.directory import Utterance, majority
from detoxy.errors import UserError
from detoxy.text.saved import WORKBOOK_SUFFIXES
from detoxy.text.table import open_text, parse_share, read_rows

_HOME = "https://huggingface.co/datasets/google/civil_comments"
_REVISION = "f2970eb3a55777454c94069077cc8d9b5866312d"
_FILES = {
    "train-00000-of-00002": (0.19, "c20f01c3aecbdd942886cacb0ee67e995df33bc712a622fde75927ed3d6ccefe"),
    "train-00001-of-00002": (0.19, "a76af69d7b24758bc38b196bc422d4767935c1dd7d3c1465554649c546d99ccb"),
    "validation-00000-of-00001": (0.02, "2e0eb65474e7e1290df8689fc93eea783160c898c09ae15382c0a9662367bd03"),
}
ROOT = Root(
    "CIVIL_COMMENTS",
    _HOME,
    {
        name: Archive(f"{_HOME}/resolve/{_REVISION}/data/{name}.parquet", gigabytes, f"sha256:{digest}")
        for name, (gigabytes, digest) in _FILES.items()
    },
)

# The names that a column goes by, the best first.
_TEXT, _SCORE = ("text", "comment_text"), ("toxicity", "target", "label")
# By column, under the names that the other corpora have for them.
_CATEGORIES = {
    **{name: name for name in ("severe_toxicity", "threat", "insult", "identity_attack")},
    "obscene": "profanity",
    "sexual_explicit": "sexual",
}
_SPLITS = {
    "train": re.compile(r"train(-\d+-of-.*)?"),
    "dev": re.compile(r"(validation|valid|dev|test_public_expanded)(-\d+-of-.*)?"),
}

# Where a comment is in its file, its text, its score, and the further columns that were asked for.
Entry = tuple[str, object, object, Mapping[str, object]]


def _column(names: Sequence[str], present: Sequence[str], place: str) -> str:
    for name in names:
        if name in present:
            return name
    raise UserError(f"{place} has no column {' or '.join(names)}")


def _read_table(path: Path, further: Sequence[str]) -> Iterator[Entry]:
    aliases = {alias: names[0] for names in (_TEXT, _SCORE) for alias in names[1:]}
    for row in read_rows(path, (_TEXT[0], _SCORE[0]), further, aliases=aliases):
        yield f"line {row.line}", row[_TEXT[0]], row[_SCORE[0]], {name: row[name] for name in further}


def _read_parquet(path: Path, further: Sequence[str]) -> Iterator[Entry]:
    # Here, since every plan imports this module.
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            columns = [_column(names, file.schema_arrow.names, str(path)) for names in (_TEXT, _SCORE)]
            further = [name for name in further if name in file.schema_arrow.names]
            rows = (
                row for batch in file.iter_batches(columns=[*columns, *further]) for row in batch.to_pylist()
            )
            for number, row in enumerate(rows, 1):
                yield f"row {number}", row[columns[0]], row[columns[1]], {name: row[name] for name in further}
    except pyarrow.ArrowInvalid as error:
        raise UserError(f"{path} is not a whole parquet file; download it again") from error


def _read_json_lines(path: Path, further: Sequence[str]) -> Iterator[Entry]:
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                place = f"{path}, line {number}"
                try:
                    row = dict(json.loads(line))
                except (ValueError, TypeError) as error:
                    raise UserError(f"{place} is not a JSON object") from error
                text, score = (row[_column(names, list(row), place)] for names in (_TEXT, _SCORE))
                yield f"line {number}", text, score, {name: row.get(name) for name in further}


_READERS = {
    ".parquet": _read_parquet,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".jsonl": _read_json_lines,
    **dict.fromkeys(WORKBOOK_SUFFIXES, _read_table),
}


def _files(root: Path) -> dict[str, list[Path]]:
    """The files of each split, all in one format. A lone file is the training split."""
    tree = Tree(root if root.is_dir() else None)
    by_format = [tree.ending(suffix) for suffix in _READERS]
    for paths in by_format:
        splits = {
            name: [path for path in paths if pattern.fullmatch(path.stem.lower())]
            for name, pattern in _SPLITS.items()
        }
        if splits["train"]:
            return splits
    every = [path for paths in by_format for path in paths] if root.is_dir() else [root]
    if len(every) != 1 or every[0].suffix.lower() not in _READERS:
        raise UserError(
            f"CIVIL_COMMENTS is {root}; expected a file ending in {', '.join(_READERS)}, "
            "or a folder with such a file called train"
        )
    return {"train": every, "dev": []}


def _share(entry: Entry, path: Path, name: str, value: object) -> float:
    try:
        return parse_share(str(value))
    except ValueError as error:
        raise UserError(f"{path}, {entry[0]}: {name} is {value!r}; expected 0 to 1") from error


def _comments(split: str, paths: Sequence[Path], with_categories: bool) -> Iterator[Utterance]:
    columns = list(_CATEGORIES) if with_categories else []
    entries = ((path, entry) for path in paths for entry in _READERS[path.suffix.lower()](path, columns))
    for number, (path, entry) in enumerate(entries):
        _, text, score, further = entry
        name, share = f"{split}_{number:08d}", _share(entry, path, "the score", score)
        # JSON can hold half of an emoji, which UTF-8 cannot.
        text = "" if text is None else str(text).encode(errors="replace").decode()
        if not with_categories:
            yield Utterance(name, name, text, majority(share))
            continue
        # Parquet has them as 32-bit floats, whose last digits are noise.
        categories = {
            _CATEGORIES[column]: round(_share(entry, path, column, value), 6)
            for column, value in further.items()
            if value not in (None, "")
        }
        yield labelled_text(name, text, round(share, 6), categories)


def read(root: Path, with_categories: bool = False) -> dict[str, list[Utterance]]:
    """Without the categories, the label is 0 or 1, as in the paper."""
    sets = {split: list(_comments(split, paths, with_categories)) for split, paths in _files(root).items()}
    if with_categories and not any(row.categories for row in sets["train"]):
        raise UserError(
            f"{root} has none of the columns {', '.join(_CATEGORIES)}; use the corpus civil_comments"
        )
    return sets


# Normalising its 1.8 million comments would take minutes, so only the very same text counts as the same.
CORPUS = TextCorpus(ROOT, read, {"dev": 0.05}, sentence=str, disk_gb=0.8)
