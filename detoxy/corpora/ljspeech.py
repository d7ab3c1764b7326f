"""LJ Speech 1.1, read by one speaker.

LJSpeech-1.1/wavs/LJ001-0001.wav
LJSpeech-1.1/metadata.csv          id|text|text with numbers spelled out; quotes are only text
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import WHOLE, Archive, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree, read_lines
from detoxy.errors import UserError

_ARCHIVE = Archive(
    "https://data.keithito.com/data/speech/LJSpeech-1.1.tar.bz2",
    2.75,
    "sha256:be1a30453f28eb8dd26af4101ae40cbf2c50413b1bb21936cbcdc6fae3de8aa5",
)


def _clip(tree: Tree, name: str, text: str | None = None) -> CorpusClip:
    return CorpusClip(name, "LJ", f"{name}.wav", tree.find(f"{name}.wav"), text)


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    return (_clip(tree, row.name) for row in rows)


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    if (table := trees[0].find("metadata.csv")) is None:
        raise UserError(f"there is no metadata.csv below {trees[0].root}; is it LJ Speech?")
    for line in read_lines(table):
        name, *texts = line.split("|")
        yield _clip(trees[0], name, texts[-1] if texts else "")


CORPUS = Corpus(
    "LJ Speech",
    [Root("LJSPEECH", "https://keithito.com/LJ-Speech-Dataset", {WHOLE: _ARCHIVE})],
    re.compile(r"LJ\d{3}-\d{4}"),
    _locate,
    speech=_speech,
)
