"""Civil Comments, as Kaggle's CSV, the Hugging Face Hub's parquet, or JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from detoxy.corpora.corpus import Archive, Root
from detoxy.corpora.search import Tree
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.sampling import cap
from detoxy.text.saved import WORKBOOK_SUFFIXES
from detoxy.text.table import open_text, parse_label, read_rows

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
_TOXIC_FROM = 0.5
_SPLITS = {
    "train": re.compile(r"train(-\d+-of-.*)?"),
    "dev": re.compile(r"(validation|valid|dev|test_public_expanded)(-\d+-of-.*)?"),
}
# Of a corpus that comes with no dev set.
_DEV_SHARE = 0.05

# Where a comment is in its file, its text and its score.
Entry = tuple[str, object, object]


def _column(names: Sequence[str], present: Sequence[str], place: str) -> str:
    for name in names:
        if name in present:
            return name
    raise UserError(f"{place} has no column {' or '.join(names)}")


def _read_table(path: Path) -> Iterator[Entry]:
    aliases = {alias: names[0] for names in (_TEXT, _SCORE) for alias in names[1:]}
    for row in read_rows(path, (_TEXT[0], _SCORE[0]), aliases=aliases):
        yield f"line {row.line}", row[_TEXT[0]], row[_SCORE[0]]


def _read_parquet(path: Path) -> Iterator[Entry]:
    # Here, since every plan imports this module.
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            columns = [_column(names, file.schema_arrow.names, str(path)) for names in (_TEXT, _SCORE)]
            rows = (row for batch in file.iter_batches(columns=columns) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield f"row {number}", row[columns[0]], row[columns[1]]
    except pyarrow.ArrowInvalid as error:
        raise UserError(f"{path} is not a whole parquet file; download it again") from error


def _read_json_lines(path: Path) -> Iterator[Entry]:
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                place = f"{path}, line {number}"
                try:
                    row = dict(json.loads(line))
                except (ValueError, TypeError) as error:
                    raise UserError(f"{place} is not a JSON object") from error
                text, score = (row[_column(names, list(row), place)] for names in (_TEXT, _SCORE))
                yield f"line {number}", text, score


_READERS = {
    ".parquet": _read_parquet,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".jsonl": _read_json_lines,
    **dict.fromkeys(WORKBOOK_SUFFIXES, _read_table),
}


def _label(score: object) -> int:
    try:
        share = float(str(score).replace(",", "."))
    except ValueError:
        return parse_label(str(score))
    if not 0 <= share <= 1:
        raise ValueError(score)
    return int(share >= _TOXIC_FROM)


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


def _comments(split: str, paths: Sequence[Path]) -> Iterator[Utterance]:
    entries = ((path, *entry) for path in paths for entry in _READERS[path.suffix.lower()](path))
    for number, (path, place, text, score) in enumerate(entries):
        try:
            label = _label(score)
        except ValueError as error:
            raise UserError(f"{path}, {place}: the score is {score!r}; expected 0 to 1") from error
        name = f"{split}_{number:08d}"
        # JSON can hold half of an emoji, which UTF-8 cannot.
        text = "" if text is None else str(text).encode(errors="replace").decode()
        yield Utterance(name, name, text, label)


def prepare_civil_comments(
    root: Path, train: Path, dev: Path, summary: Path, seed: int, max_utts: int | None
) -> None:
    sets = {split: list(_comments(split, paths)) for split, paths in _files(root).items()}
    if not sets["dev"]:
        # By text, so that a comment that was posted twice stays on one side.
        texts = {row.text for row in cap(sets["train"], max(round(len(sets["train"]) * _DEV_SHARE), 2), seed)}
        sets["dev"] = [row for row in sets["train"] if row.text in texts]
        sets["train"] = [row for row in sets["train"] if row.text not in texts]
    if not sets["train"]:
        raise UserError(f"{root} has too few comments for a training set and a dev set")
    counts = ["set\trows\tkept\ttoxic"]
    for split, folder in (("train", train), ("dev", dev)):
        kept = cap(sets[split], max_utts, seed)
        write_directory(folder, kept)
        counts.append(f"{split}\t{len(sets[split])}\t{len(kept)}\t{sum(row.label == 1 for row in kept)}")
    write_lines(summary, counts)
