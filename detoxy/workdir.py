"""Where things are in a work folder."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote


@dataclass(frozen=True)
class Layout:
    root: Path
    tag: str = ""
    # The experiments that the tagged run changes; it shares the others.
    tagged: frozenset[str] = frozenset()

    def text(self, name: str) -> Path:
        """Every row of a labelled set, with no audio."""
        return self.root / "data" / "text" / name

    def data(self, name: str) -> Path:
        return self.root / "data" / name

    def dump(self, name: str) -> Path:
        return self.root / "dump" / name

    def published(self, name: str) -> Path:
        """Starting weights in the transformers format, by their hub name or path."""
        return self.root / "models" / quote(name.strip("/").replace("/", "--"), safe="")[-200:]

    def name(self, experiment: str) -> str:
        return f"{experiment}_{self.tag}" if experiment in self.tagged else experiment

    def exp(self, experiment: str) -> Path:
        return self.root / "exp" / self.name(experiment)

    def scores(self, experiment: str, name: str) -> Path:
        """A system's scores on a set. Those of its categories lie beside them."""
        return self.exp(experiment) / name / "scores"

    def hypotheses(self, recogniser: str, name: str) -> Path:
        return self.exp(recogniser) / name / "text"

    def word_errors(self, recogniser: str) -> Path:
        return self.exp(recogniser) / "wer.tsv"

    def history(self, classifier: str) -> Path:
        return self.exp(classifier) / "history.json"

    def probed_layers(self, probe: str) -> Path:
        return self.exp(probe) / "layers.json"

    @property
    def report(self) -> Path:
        return self.root / "exp" / "report"

    @property
    def kept_rows(self) -> Path:
        """How many rows each labelled set has, and how many --max-utts left."""
        return self.text("rows.tsv")

    @property
    def coverage(self) -> Path:
        return self.root / "data" / "coverage.tsv"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def records(self) -> Path:
        return self.root / "steps"

    def settings(self, step: str) -> Path:
        """The settings that a step was last started with."""
        return self.records / f"{step}.yaml"

    @property
    def logs(self) -> Path:
        return self.root / "log"

    @property
    def commands(self) -> Path:
        """The dated command line of each run that did some work."""
        return self.logs / "commands"
