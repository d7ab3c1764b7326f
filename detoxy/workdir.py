"""Where things are in a work folder."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

KEPT_ROWS = "rows.tsv"
# The set that a text teacher labels.
TAUGHT = "train_taught"


@dataclass(frozen=True)
class Layout:
    root: Path
    tag: str = ""
    # The experiments that the tagged run changes; it shares the others.
    tagged: frozenset[str] = frozenset()

    @property
    def data_root(self) -> Path:
        return self.root / "data"

    @property
    def text_root(self) -> Path:
        return self.data_root / "text"

    @property
    def dump_root(self) -> Path:
        return self.root / "dump"

    @property
    def exp_root(self) -> Path:
        return self.root / "exp"

    @property
    def labels(self) -> Path:
        """The downloaded tables of DeToxy-B."""
        return self.root / "labels"

    @property
    def voices(self) -> Path:
        return self.root / "voices"

    @property
    def synthetic(self) -> Path:
        return self.root / "synthetic"

    @property
    def synthetic_checks(self) -> Path:
        """Which clips have been spoken. It lies among them, so that it is deleted with them."""
        return self.synthetic / "checks"

    @property
    def candidates(self) -> Path:
        """A folder for each labelled set, with its rows before their audio is checked."""
        return self.data("local") / "candidates"

    @property
    def checks(self) -> Path:
        """The length of each candidate's audio, or why it cannot be read."""
        return self.data("local") / "checks.jsonl"

    @property
    def imported(self) -> Path:
        """The data directory that is made from a table of clips."""
        return self.data("local") / "imported"

    def speech_account(self, name: str) -> Path:
        """What was left out of a set for pre-training or CTC."""
        return self.data("local") / "speech" / name

    @property
    def lessons_to_voice(self) -> Path:
        """The data directory of the teacher's sentences that synthetic voices say."""
        return self.data("local") / "lessons" / "to_voice"

    @property
    def lesson_counts(self) -> Path:
        """What the teacher kept of each of its sources."""
        return self.data("local") / "lessons" / "counts.tsv"

    @property
    def lesson_checks(self) -> Path:
        """The length of each voiced sentence, or why it could not be said."""
        return self.data("local") / "lessons" / "checks.jsonl"

    @property
    def lesson_check_parts(self) -> Path:
        return self.synthetic / "lesson_checks"

    @property
    def export(self) -> Path:
        return self.root / (f"export_{self.tag}" if self.tag else "export")

    def remarks(self, export: Path) -> Path:
        """What stage 8 tells the user of an export."""
        return self.exp_root / f"{export.name}.txt"

    def text(self, name: str) -> Path:
        """Every row of a labelled set, with no audio."""
        return self.text_root / name

    def corpus_text(self, corpus: str, split: str) -> Path:
        """A split of a text corpus."""
        return self.text(f"{corpus}_{split}")

    def corpus_rows(self, corpus: str) -> Path:
        """How many rows each split of a text corpus has."""
        return self.text(f"{corpus}.tsv")

    @property
    def column_notes(self) -> Path:
        """How the label tables' further columns were read, if they have any."""
        return self.text("columns.txt")

    def data(self, name: str) -> Path:
        return self.data_root / name

    def dump(self, name: str) -> Path:
        return self.dump_root / name

    def published(self, name: str) -> Path:
        """Starting weights in the transformers format, by their hub name or path."""
        return self.root / "models" / quote(name.strip("/").replace("/", "--"), safe="")[-200:]

    def name(self, experiment: str) -> str:
        return f"{experiment}_{self.tag}" if experiment in self.tagged else experiment

    def exp(self, experiment: str) -> Path:
        return self.exp_root / self.name(experiment)

    def scores(self, experiment: str, name: str) -> Path:
        """A system's scores on a set. Those of its categories lie beside them."""
        return self.exp(experiment) / name / "scores"

    def hypotheses(self, recogniser: str, name: str) -> Path:
        return self.exp(recogniser) / name / "text"

    def word_errors(self, recogniser: str) -> Path:
        return self.exp(recogniser) / "wer.tsv"

    def model(self, experiment: str) -> Path:
        return self.exp(experiment) / "model"

    def history(self, classifier: str) -> Path:
        return self.exp(classifier) / "history.json"

    def fitted(self, references: str) -> Path:
        """What the report's reference systems were fitted to."""
        return self.exp(references) / "fitted.json"

    def probed_layers(self, probe: str) -> Path:
        return self.exp(probe) / "layers.json"

    @property
    def report(self) -> Path:
        return self.exp_root / "report"

    def sweep(self, key: str) -> Path:
        """How each value of a key did on dev."""
        return self.exp_root / f"sweep_{quote(key, safe='')}.md"

    @property
    def kept_rows(self) -> Path:
        """How many rows each labelled set has, and how many --max-utts left."""
        return self.text(KEPT_ROWS)

    @property
    def coverage(self) -> Path:
        return self.data_root / "coverage.tsv"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def table(self) -> Path:
        """The table that stage 6 last printed."""
        return self.cache / "table.json"

    @property
    def run_lock(self) -> Path:
        return self.root / ".lock"

    @property
    def jobs_lock(self) -> Path:
        return self.root / ".jobs.lock"

    @property
    def records(self) -> Path:
        return self.root / "steps"

    @property
    def request(self) -> Path:
        """The options of the last run."""
        return self.records / "request"

    @property
    def format(self) -> Path:
        """The version of the records. A folder that has it is a work folder."""
        return self.records / "format"

    @property
    def digests(self) -> Path:
        return self.records / "digests"

    @property
    def places(self) -> Path:
        """Where the work folder was made, and where its tables point."""
        return self.records / "places"

    @property
    def checked_gpus(self) -> Path:
        return self.records / "gpus.checked"

    def record(self, step: str) -> Path:
        return self.records / f"{step}.json"

    def job(self, step: str) -> Path:
        """What it takes to finish a step by hand, without planning it again."""
        return self.records / f"{step}.job"

    def meeting(self, step: str) -> Path:
        """Where the nodes of a job find each other."""
        return self.records / f"{step}.nodes"

    def running(self, step: str) -> Path:
        """It is locked while the step runs."""
        return self.records / f"{step}.running"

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
