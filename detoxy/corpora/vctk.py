"""VCTK 0.92. The older release has no `_mic1` files, and other silences.

wav48_silence_trimmed/p225/p225_001_mic1.flac
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import WHOLE, Archive, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree

_ARCHIVE = Archive(
    "https://datashare.ed.ac.uk/server/api/core/bitstreams/535f4286-e54c-4038-838c-a02285e32cb2/content",
    11.7,
    "md5:8a6ba2946b36fcbef0212cad601f4bfa",
)


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        file = f"{row.name}.flac"
        yield CorpusClip(row.name, row.name.split("_")[0], file, tree.find(file))


CORPUS = Corpus(
    "VCTK",
    [Root("VCTK", "https://doi.org/10.7488/ds/2645 (version 0.92)", {WHOLE: _ARCHIVE})],
    re.compile(r"(?:p\d{3}|s5)_\d{3}_mic[12]"),
    _locate,
)
