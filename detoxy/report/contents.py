"""What a report is to cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from detoxy.datadir.categories import SCORES
from detoxy.datadir.copies import CONDITIONS
from detoxy.datadir.split import TRIGGER_SET, main_test
from detoxy.workdir import Layout

# The tables of data/text/<set> that the main table is made from.
_TABLES = ("utt2label", "text", "utt2spk", "utt2corpus")
# Beside the page, the folders of the clips that it plays and of its plots.
CLIPS, FIGURES = "clips", "figures"
# The title of each reference row, and what the printed table says of it.
REFERENCES = {
    "majority": ("Train's commoner label", "majority is train's commoner label"),
    "lookup": ("The sentence looked up in train", "lookup finds the sentence in train"),
    "tfidf": ("TF-IDF + linear SVM", "tfidf is linear in its words"),
}


def probed(sets: Sequence[str]) -> list[str]:
    """The sets that a probe scores. It trains as it scores, so a further test set would train it again."""
    return [name for name in sets if name in ("dev", main_test(sets), TRIGGER_SET)]


@dataclass(frozen=True)
class SystemRow:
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
    # For readers: its model, or its source of words and its text model. See descriptions.py.
    models: list[str] = field(default_factory=list)
    # Whether it is a fusion, whose cascade has the recogniser `asr`.
    fused: bool = False

    @property
    def kind(self) -> str:
        if self.fused:
            return "fusion"
        return "cascade" if self.asr else "gold" if self.system.startswith("gold_") else "end_to_end"

    @property
    def variant(self) -> str:
        """What its seed and its tag add to its name."""
        return self.name.removeprefix(self.system).strip("_")

    @property
    def source(self) -> str:
        """Of a cascade or a gold row: where its words come from."""
        return self.models[0] if self.models else self.asr or "gold"

    @property
    def text_model(self) -> str:
        """Of a cascade or a gold row."""
        name = self.models[-1] if self.models else self.trained or self.system.partition("_")[2]
        return name + f" [{self.variant}]" * bool(self.variant)

    @property
    def title(self) -> str:
        if not self.models:
            return self.name
        first, *others = self.models
        models = f"{first}; fused with {' + '.join(others)}" if self.fused else " + ".join(self.models)
        return models + f" [{self.variant}]" * bool(self.variant)


@dataclass(frozen=True)
class Contents:
    rows: list[SystemRow]
    # The sets that are scored.
    sets: list[str]
    synthetic: bool
    notes: list[str]
    # Folders under exp/, each with layers.json and <set>/scores.<layer>.
    probes: list[str] = field(default_factory=list)
    # Whether the worst errors have their ids and can be played.
    clips: bool = True
    # Whether the split keeps sentences apart, so that the paper's metrics are no yardstick.
    disjoint: bool = False
    # The rows that were scored on degraded audio. The others are set against the first.
    stressed: list[str] = field(default_factory=list)
    language: str = "en"
    # Whether the clips are in the page, instead of beside it.
    embed_audio: bool = False
    # The systems whose curves share a plot. By default, the best on dev.
    plotted: list[str] = field(default_factory=list)

    @property
    def test(self) -> str:
        """The set that the report calls Test, and on which it makes its tests and plots."""
        return main_test(self.sets)

    def table_files(self, layout: Layout) -> Iterator[Path]:
        """What the main table is made from. Some of the files may be absent."""
        # The rows have their tags in their names already.
        layout = Layout(layout.root)
        yield layout.kept_rows
        yield from (layout.text(name) / table for name in ("train", *self.sets) for table in _TABLES)
        for row in self.rows:
            yield from (layout.scores(row.name, name) for name in self.sets)
            if row.asr:
                yield layout.word_errors(row.asr)

    def files(self, layout: Layout) -> Iterator[Path]:
        """What the whole report is made from. A folder stands for its files, which are not known by name."""
        layout = Layout(layout.root)
        yield from (*self.table_files(layout), layout.coverage)
        yield from (layout.text(name) for name in ("train", *self.sets))
        if self.clips:
            yield layout.dump(self.test) / "index"
        for row in self.rows:
            yield from (layout.scores(row.name, name).with_name(SCORES) for name in self.sets)
            if row.asr:
                yield from (layout.hypotheses(row.asr, name) for name in self.sets)
            if row.trained:
                yield layout.history(row.trained)
        yield from (layout.scores(name, CONDITIONS) for name in self.stressed)
        for probe in self.probes:
            yield layout.probed_layers(probe)
            yield from (layout.scores(probe, name).parent for name in probed(self.sets))
