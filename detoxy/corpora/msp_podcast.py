"""MSP-Podcast. Its rows are not in the release; a licence holder adds them as further tables.

Audios/MSP-PODCAST_0001_0008.wav
Labels/labels_consensus.csv          FileName, SpkrID and others
"""

import csv
import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import UNKNOWN_SPEAKER, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree, read_lines


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    table = tree.find("labels_consensus.csv")
    lines = csv.DictReader(read_lines(table) if table else [])
    speakers = {line.get("FileName"): line.get("SpkrID") for line in lines}
    for row in rows:
        file = f"{row.name.removesuffix('.wav')}.wav"
        yield CorpusClip(row.name, (speakers.get(file) or UNKNOWN_SPEAKER).lower(), file, tree.find(file))


CORPUS = Corpus(
    "MSP-Podcast",
    [Root("MSP_PODCAST", "the MSP laboratory of UT Dallas, under an academic licence")],
    re.compile(r"MSP-PODCAST(?:_\d+)+(?:\.wav)?"),
    _locate,
)
