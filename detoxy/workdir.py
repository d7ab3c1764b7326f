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
