"""LibriSpeech.

LibriSpeech/<part>/<speaker>/<chapter>/<speaker>-<chapter>-<number>.flac
LibriSpeech/<part>/<speaker>/<chapter>/<speaker>-<chapter>.trans.txt
"""

from collections.abc import Iterator, Sequence

from detoxy.corpora.corpus import Archive, Corpus, CorpusClip, Root
from detoxy.corpora.search import Tree, read_lines

_PARTS = {
    "train-clean-100": (6.3, "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2"),
    "train-clean-360": (23, "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf"),
    "train-other-500": (30, "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2"),
    "dev-clean": (0.34, "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3"),
    "dev-other": (0.31, "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365"),
    "test-clean": (0.35, "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23"),
    "test-other": (0.33, "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29"),
}
_ARCHIVES = {
    part: Archive(f"https://www.openslr.org/resources/12/{part}.tar.gz", gigabytes, f"sha256:{digest}")
    for part, (gigabytes, digest) in _PARTS.items()
}


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    for tree in [trees[0].part(part) for part in parts]:
        for transcript in tree.ending(".trans.txt"):
            for line in read_lines(transcript):
                name, _, text = line.strip().partition(" ")
                yield CorpusClip(name, name.split("-")[0], f"{name}.flac", tree.find(f"{name}.flac"), text)


CORPUS = Corpus(
    "LibriSpeech",
    [Root("LIBRISPEECH", "https://www.openslr.org/12", _ARCHIVES)],
    speech=_speech,
    parts=list(_PARTS),
    default_parts=[part for part in _PARTS if part.startswith("train")],
)
