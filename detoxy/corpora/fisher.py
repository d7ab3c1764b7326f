"""Fisher English, parts 1 and 2, with audio and transcripts below one root.

**/fe_03_00001.sph                        channel A, then B
**/data/trans/000/fe_03_00001.txt         7.38 8.78 A: an- so the topic is
**/*calldata.tbl                          field 1 the call, 6 caller A, 11 caller B
"""

import re
from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Corpus, CorpusClip, Root
from detoxy.corpora.search import Tree, read_lines
from detoxy.errors import UserError

_CALL = re.compile(r"fe_03_\d{5}")
_LINE = re.compile(r"\s*(\d+\.?\d*)\s+(\d+\.?\d*)\s+([AB])\d?:(.*)")
_NOISE = re.compile(r"\[(?:sigh|cough|mn|breath|lipsmack)\]")
# A slip in the corpus, which would make one utterance of more than three minutes.
_MISTYPED_STARTS = {("fe_03_11487", 31.09, 234.06): 231.09}


def _callers(tree: Tree) -> dict[str, str]:
    calls = (line.split(",") for table in tree.ending("calldata.tbl") for line in read_lines(table))
    return {
        f"fe_03_{call[0].zfill(5)}-{side}": caller
        for call in calls
        for side, caller in zip("AB", call[5::5], strict=False)
    }


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    tree = trees[0]
    callers = _callers(tree)
    # bbn_orig holds the same calls, segmented by machine.
    transcripts = [
        path
        for path in tree.ending(".txt")
        if _CALL.match(path.name.lower()) and "bbn_orig" not in path.parts
    ]
    if not transcripts:
        raise UserError(f"there is no transcript such as fe_03_00001.txt below {tree.root}")
    for transcript in transcripts:
        call = transcript.stem.lower()
        file = f"{call}.sph"
        path = tree.find(file)
        for match in filter(None, map(_LINE.match, read_lines(transcript))):
            start, end, side = float(match[1]), float(match[2]), f"{call}-{match[3]}"
            start = _MISTYPED_STARTS.get((call, start, end), start)
            # Double brackets mark speech that the transcriber could not make out.
            text = (
                "" if "((" in match[4] else _NOISE.sub("[noise]", match[4]).replace("[laugh]", "[laughter]")
            )
            name = f"{side}_{round(start * 100):06d}-{round(end * 100):06d}"
            yield CorpusClip(
                name, callers.get(side, side), file, path, text, start, end, "AB".index(match[3])
            )


CORPUS = Corpus(
    "Fisher",
    [Root("FISHER", "the LDC (LDC2004S13, LDC2004T19, LDC2005S13, LDC2005T19), under a paid licence")],
    speech=_speech,
)
