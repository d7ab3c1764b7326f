"""IEMOCAP.

IEMOCAP_full_release/Session3/sentences/wav/Ses03M_impro03/Ses03M_impro03_F019.wav
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        # The letter of the last field says who speaks; the one after the session does not.
        speaker, file = row.name[:5] + row.name[-4], f"{row.name}.wav"
        yield CorpusClip(row.name, speaker, file, tree.find(file))


CORPUS = Corpus(
    "IEMOCAP",
    [Root("IEMOCAP", "https://sail.usc.edu/iemocap, under a signed licence")],
    re.compile(r"Ses0[1-5][FM]_(?:impro\d\d[ab]?|script\d\d_\db?)_[FM]\d{3}"),
    _locate,
)
