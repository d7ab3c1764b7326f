"""MELD. The same file names occur in each of its three folders, and a row's prefix says which is meant.

MELD.Raw/{train_splits,dev_splits_complete,output_repeated_splits_test}/dia0_utt0.mp4
MELD.Raw/{train,dev,test}_sent_emo.csv
"""

import csv
import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import UNKNOWN_SPEAKER, WHOLE, Archive, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree, read_lines

_FOLDERS = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}
_ARCHIVE = Archive(
    "https://huggingface.co/datasets/declare-lab/MELD/resolve/main/MELD.Raw.tar.gz",
    10.9,
    "sha256:a56b4407d574195cbce470d86f9c9d72fcfea59b0e34502ecd4babee4a5c613e",
)


def _speakers(tree: Tree) -> dict[str, str]:
    return {
        f"{split}_dia{line.get('Dialogue_ID')}_utt{line.get('Utterance_ID')}": line.get("Speaker", "")
        for split in _FOLDERS
        if (table := tree.find(f"{split}_sent_emo.csv"))
        for line in csv.DictReader(read_lines(table))
    }


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    speakers = _speakers(tree)
    for row in rows:
        split, _, stem = row.name.partition("_")
        path = tree.find(f"{stem}.mp4", parents=(_FOLDERS[split], split))
        yield CorpusClip(
            row.name, speakers.get(row.name) or UNKNOWN_SPEAKER, f"{_FOLDERS[split]}/{stem}.mp4", path
        )


CORPUS = Corpus(
    "MELD",
    [Root("MELD", "https://affective-meld.github.io", {WHOLE: _ARCHIVE})],
    re.compile(r"(?:train|dev|test)_dia\d+_utt\d+"),
    _locate,
)
