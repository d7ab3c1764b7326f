"""Libri-Light: whole chapters with no transcripts, cut here by the corpus's own voice activity.

{small,medium,large}/<speaker>/<book>/<chapter>.{flac,json}
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from detoxy.corpora.corpus import Archive, Corpus, CorpusClip, Root
from detoxy.corpora.search import Tree
from detoxy.errors import UserError
from detoxy.files import read_json

_PARTS = {
    "small": (35, "c49207eb86a8e8ac895561c37232041e"),
    "medium": (321, "c75e7ac62471bfbf2db77528d62a9b74"),
    "large": (3050, "4dfbac018f50b99797ece101fc9f0c30"),
}
_ARCHIVES = {
    part: Archive(f"https://dl.fbaipublicfiles.com/librilight/data/{part}.tar", gigabytes, f"md5:{digest}")
    for part, (gigabytes, digest) in _PARTS.items()
}
# In seconds. A segment is one unbroken span, so it keeps the short pauses inside it.
LONGEST_PIECE = 60.0
LONGEST_PAUSE = 2.0


def segments(voiced: Iterable[Sequence[float]]) -> Iterator[tuple[float, float]]:
    """Join voiced spans across short pauses, and cut one that is too long into equal segments."""
    joined: list[list[float]] = []
    for start, end in sorted((start, end) for start, end in voiced if end > start):
        if joined and start - joined[-1][1] <= LONGEST_PAUSE and end - joined[-1][0] <= LONGEST_PIECE:
            joined[-1][1] = max(end, joined[-1][1])
        else:
            joined.append([start, end])
    for start, end in joined:
        count = math.ceil((end - start) / LONGEST_PIECE)
        yield from pairwise(round(start + (end - start) * cut / count, 3) for cut in range(count + 1))


def _spans(description: Path) -> list[tuple[float, float]]:
    """A chapter with no voice activity gets one empty span, so that it is listed as left out."""
    try:
        voiced = read_json(description)["voice_activity"] if description.exists() else []
        return list(segments(voiced)) or [(0.0, 0.0)]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{description} has no list voice_activity; restore or remove it") from error


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    for tree in [trees[0].part(part) for part in parts]:
        for audio in sorted(
            {file.with_suffix(".flac") for end in (".flac", ".json") for file in tree.ending(end)}
        ):
            path = str(audio) if audio.is_file() else None
            speaker, book = audio.parts[-3:-1]
            # Chapters of different books and readers can share a file name.
            chapter = "_".join(f"{speaker}-{book}-{audio.stem}".split())
            for number, (start, end) in enumerate(_spans(audio.with_suffix(".json"))):
                yield CorpusClip(
                    f"{chapter}_{number:04d}", speaker, f"{chapter}.flac", path, None, start, end
                )


CORPUS = Corpus(
    "Libri-Light",
    [Root("LIBRILIGHT", "https://github.com/facebookresearch/libri-light", _ARCHIVES)],
    speech=_speech,
    parts=list(_PARTS),
    # The others are hundreds of gigabytes, so a profile has to name them.
    default_parts=["small"],
    transcribed=False,
)
