"""CMU-MOSI. The video stands for its speaker.

Raw/Audio/WAV_16000/Segmented/<video>_<segment>.wav
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        file = f"{row.name}.wav"
        yield CorpusClip(row.name, row.name.rpartition("_")[0], file, tree.find(file))


CORPUS = Corpus(
    "CMU-MOSI",
    [Root("CMU_MOSI", "its authors, https://github.com/CMU-MultiComp-Lab/CMU-MultimodalSDK")],
    re.compile(r"[A-Za-z0-9_-]{11}_\d+"),
    _locate,
)
