"""MSP-Improv. Its rows are not in the release; a licence holder adds them as further tables.

session1/S01A/R/MSP-IMPROV-S01A-F01-R-FF01.wav
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        file = f"{row.name.removesuffix('.wav')}.wav"
        yield CorpusClip(row.name, row.name.split("-")[3], file, tree.find(file))


CORPUS = Corpus(
    "MSP-Improv",
    [Root("MSP_IMPROV", "the MSP laboratory of UT Dallas, under an academic licence")],
    re.compile(r"MSP-IMPROV-\w+-[FM]\d\d-\w+-\w+(?:\.wav)?"),
    _locate,
)
