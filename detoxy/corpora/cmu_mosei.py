"""CMU-MOSEI. A row is a span of a whole video's sound, and the video stands for its speaker.

Raw/Audio/Full/WAV_16000/<video>.wav
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        # A video's id may itself hold underscores.
        video = row.name.rpartition("_")[0]
        file = f"{video}.wav"
        yield CorpusClip(row.name, video, file, tree.find(file), start=row.start or 0.0, end=row.end)


CORPUS = Corpus(
    "CMU-MOSEI",
    [Root("CMU_MOSEI", "its authors, https://github.com/CMU-MultiComp-Lab/CMU-MultimodalSDK")],
    re.compile(r"(?:[A-Za-z0-9_-]{11}|\d{4,6})_\d+"),
    _locate,
    timed=True,
)
