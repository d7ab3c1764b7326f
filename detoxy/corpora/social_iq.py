"""Social-IQ 1.0. A row is a span of a one-minute video, which stands for its speaker.

raw/acoustic/wav/<video>_trimmed-out.wav
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree

# DeToxy's authors cut both ends this many seconds after the subtitle's times.
_SHIFT = 0.2
# The release has whole seconds only, so a short line can start and end at the same time.
_WIDENING = 0.5


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    for row in rows:
        # The digits at the end of the name count rows; they say nothing about the video.
        video = row.name.rpartition("_trimmed-out")[0]
        file = f"{video}_trimmed-out.wav"
        start, end = (row.start or 0.0) + _SHIFT, (row.end or 0.0) + _SHIFT
        if start == end:
            start, end = max(start - _WIDENING, 0.0), end + _WIDENING
        yield CorpusClip(row.name, video, file, tree.find(file), start=round(start, 3), end=round(end, 3))


CORPUS = Corpus(
    "Social-IQ",
    [Root("SOCIAL_IQ", "https://github.com/A2Zadeh/Social-IQ (version 1.0)")],
    re.compile(r"[A-Za-z0-9_-]{11}_trimmed-out\d+"),
    _locate,
    timed=True,
)
