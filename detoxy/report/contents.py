"""What a report is to cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from detoxy.datadir.copies import CONDITIONS
from detoxy.datadir.split import TRIGGER_SET, main_test

# The tables of data/text/<set> that the report reads.
_TABLES = ("utt2label", "text", "utt2spk", "utt2corpus")
# Beside the page, the folder of the clips that it plays.
CLIPS = "clips"


def probed(sets: Sequence[str]) -> list[str]:
    """The sets that a probe scores. It trains as it scores, so a further test set would train it again."""
    return [name for name in sets if name in ("dev", main_test(sets), TRIGGER_SET)]


@dataclass(frozen=True)
class Row:
    """A row of the table of results."""

    # Its folder under exp/, and the same without any tag.
    name: str
    system: str
    # For a cascade, the folder under exp/ of its recogniser.
    asr: str | None = None
    # The folder under exp/ that has its classifier's history.json.
    trained: str | None = None
    # The name of the row that this one repeats with another seed.
    repeats: str | None = None


@dataclass(frozen=True)
class Contents:
    rows: list[Row]
    # The sets that are scored.
    sets: list[str]
    synthetic: bool
    notes: list[str]
    # Folders under exp/, each with layers.json and <set>/scores.<layer>.
    probes: list[str] = field(default_factory=list)
    # Whether the worst errors have their ids and can be played.
    clips: bool = True
    # Whether the split keeps sentences apart, so that the paper's figures are no yardstick.
    disjoint: bool = False
    # The rows that were scored on degraded audio. The others are set against the first.
    stressed: list[str] = field(default_factory=list)
    language: str = "en"
    # Whether the clips are in the page, instead of beside it.
    embed_audio: bool = False

    @property
    def test(self) -> str:
        """The set that the report calls Test, and on which it makes its tests and plots."""
        return main_test(self.sets)

    def files(self) -> Iterator[str]:
        """What the report reads, relative to the work folder. Some may be absent."""
        yield from ("data/text/rows.tsv", "data/coverage.tsv")
        yield from (f"data/text/{name}/{table}" for name in ("train", *self.sets) for table in _TABLES)
        if self.clips:
            yield f"dump/{self.test}/index"
        for row in self.rows:
            yield from (f"exp/{row.name}/{name}/scores" for name in self.sets)
            if row.asr:
                yield from (f"exp/{row.asr}/wer.tsv", f"exp/{row.asr}/{self.test}/text")
            if row.trained:
                yield f"exp/{row.trained}/history.json"
        yield from (f"exp/{name}/{CONDITIONS}/scores" for name in self.stressed)
        for probe in self.probes:
            yield f"exp/{probe}/layers.json"
            # A folder stands for the files in it, whose number is not known before the probe has run.
            yield from (f"exp/{probe}/{name}" for name in probed(self.sets))
