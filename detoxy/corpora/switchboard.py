"""Switchboard-1 Release 2, with the Mississippi State transcripts. Names and times are Kaldi's.

**/sw02001.sph                                                channel A, then B
**/conv.tab                                                   call, topic, caller A, caller B
swb_ms98_transcriptions/20/2001/sw2001A-ms98-a-trans.text     id, start, end, words
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import WHOLE, Archive, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree, read_lines
from detoxy.errors import UserError

_ARCHIVE = Archive(
    "https://www.openslr.org/resources/5/switchboard_word_alignments.tar.gz",
    0.05,
    "sha256:7bbc4dd5edc82b000078a028cc0a7f705e764da17cdf5027fe7888907578b106",
)
_LINE = re.compile(r"sw(\d{4})([AB])\S*\s+(\d+\.?\d*)\s+(\d+\.?\d*)(.*)")
# In this order, since marks nest: [laughter-ab[solute]-].
_MARKS = [
    (re.compile(pattern), kept)
    for pattern, kept in (
        (r"\[silence\]|<[be]_aside>", ""),
        (r"^\[laughter-(.+)\]$", r"\1"),
        (r"^\[(.+)/.+\]$", r"\1"),  # as spoken / as meant
        (r"(?<=-)\[[^\]]*\]|\[[^\]]*\](?=-)", ""),  # the unspoken part of a word
        (r"[{}]|_\d$", ""),
    )
]


def spoken(transcript: str) -> str:
    """The words as they were said. Tags such as [noise] stay, as they do in DeToxy-B."""
    words = []
    for word in transcript.lower().split():
        if not word.isalpha():
            for mark, kept in _MARKS:
                word = mark.sub(kept, word)
        words.append(word)
    return " ".join(filter(None, words))


def _callers(tree: Tree) -> dict[str, str]:
    table = tree.find("conv.tab")
    calls = (
        [field.strip(' "') for field in line.split(",")] for line in (read_lines(table) if table else ())
    )
    return {
        f"sw0{call[0]}-{side}": caller for call in calls for side, caller in zip("AB", call[2:], strict=False)
    }


def _clip(tree: Tree, callers: dict[str, str], name: str, text: str | None = None) -> CorpusClip:
    """`sw02001-A_000098-001156` is the first channel from 0.98 to 11.56 seconds."""
    side, times = name.split("_")
    start, end = (int(time) / 100 for time in times.split("-"))
    file = f"{side[:-2]}.sph"
    return CorpusClip(
        name, callers.get(side, side), file, tree.find(file), text, start, end, "AB".index(side[-1])
    )


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    callers = _callers(tree)
    return (_clip(tree, callers, row.name) for row in rows)


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    audio, transcripts = trees
    callers = _callers(audio)
    if not (sides := transcripts.ending("-trans.text")):
        raise UserError(f"there is no file such as sw2001A-ms98-a-trans.text below {transcripts.root}")
    for transcript in sides:
        for line in read_lines(transcript):
            if not (match := _LINE.match(line)):
                raise UserError(f"{transcript} has the line {line[:60]!r}; expected id, start, end and words")
            call, side, *times, words = match.groups()
            start, end = (int(float(time) * 100 + 0.5) for time in times)
            if text := spoken(words):
                yield _clip(audio, callers, f"sw0{call}-{side}_{start:06d}-{end:06d}", text)


CORPUS = Corpus(
    "Switchboard",
    [
        Root("SWBD", "https://catalog.ldc.upenn.edu/LDC97S62, under a paid licence"),
        Root("SWBD_TRANSCRIPTS", "https://www.openslr.org/5", {WHOLE: _ARCHIVE}),
    ],
    re.compile(r"sw0\d{4}-[AB]_\d{6}-\d{6}"),
    _locate,
    speech=_speech,
)
