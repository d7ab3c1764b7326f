"""Everything that a profile can say. docs/configuration.md describes each key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, get_args

# A hub name, a transformers folder, a fairseq .pt, `pretrain_<size>` or, for a text model, `default`.
Weights = NewType("Weights", str)
# A code of ISO 639, such as `de`.
Language = NewType("Language", str)
ENGLISH = Language("en")
# What a text model calls the profile's own labelled set.
LABELLED = "labelled"


@dataclass(frozen=True)
class Range:
    """The values that a number may take, both ends included."""

    low: float
    high: float = float("inf")


Count = Annotated[int, Range(1)]
Amount = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]
Effect = Literal["speed", "noise", "reverb", "telephone", "codec"]


@dataclass(frozen=True)
class Resources:
    """What a job asks a cluster for. It never makes a step stale."""

    threads: Count = 1
    memory_gb: Count = 4
    gpu: bool = False


@dataclass(frozen=True)
class Labels:
    """The labelled sets. With none of `tables`, `data` and `corpus`, the DeToxy-B release is downloaded."""

    tables: Path | None = None
    further: list[Path] = field(default_factory=list)
    data: Path | None = None
    # A corpus of text, such as convabuse, as the labelled sets. They then have no audio.
    corpus: str | None = None
    # What the columns of the tables are, as the options of `detoxy import` say it.
    label: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    harmless: list[str] = field(default_factory=list)
    # For a table in `data`: leave out the rows whose audio cannot be read.
    skip_unreadable: bool = False
    audio: Literal["corpora", "synthetic"] = "corpora"
    voices: dict[str, list[str]] = field(default_factory=dict)
    split: Literal["given", "disjoint"] = "given"
    # --max-utts, for single sets.
    max_utts: dict[str, Annotated[int, Range(2)]] = field(default_factory=dict)
    seed: int = 1

    @property
    def from_tables(self) -> bool:
        """Whether the sets come from label tables, and not from data directories or a table of clips."""
        return not (self.data or self.corpus)


@dataclass(frozen=True)
class Speech:
    """A set for pre-training or CTC. The corpus `labelled` is the labelled training set."""

    corpus: str
    parts: list[str] = field(default_factory=list)
    telephone: bool = False


@dataclass(frozen=True)
class Augment:
    """The degraded copies of the labelled training set, for the systems that ask for them."""

    effects: list[Effect] = field(default_factory=lambda: list(get_args(Effect)))
    copies: Annotated[int, Range(1, 100)] = 1


@dataclass(frozen=True)
class Teacher:
    """A text model, and what it labels for the end-to-end systems that are `taught`."""

    model: Weights = Weights("default")
    # Transcribed speech: sets of `speech`, and data directories.
    speech: list[str] = field(default_factory=list)
    data: list[Path] = field(default_factory=list)
    # What `voices` say: so many sentences of each corpus of text, and every sentence of these files.
    text: dict[str, Count] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    voices: list[str] = field(default_factory=list)
    max_words: Annotated[int, Range(1, 1000)] = 20

    @property
    def has_text(self) -> bool:
        return bool(self.text or self.files)

    @property
    def has_lessons(self) -> bool:
        return bool(self.speech or self.data or self.has_text)


@dataclass(frozen=True)
class Pretrain:
    mix: dict[str, Amount]
    fairseq: dict[str, Any]
    valid: str | None = None
    init: Weights | None = None
    filterbank: bool = False
    resources: Resources = Resources(4, 32, gpu=True)


@dataclass(frozen=True)
class Asr:
    """A recogniser: `model` as it is, or `model` fine-tuned with CTC on the sets in `train`."""

    model: Weights
    train: list[str] = field(default_factory=list)
    valid: str | None = None
    units: Literal["letters", "sentencepiece"] = "letters"
    vocabulary_size: Count = 300
    fairseq: dict[str, Any] = field(default_factory=dict)
    resources: Resources = Resources(4, 32, gpu=True)
    # What the report calls it. It never makes a step stale.
    title: str | None = None


@dataclass(frozen=True)
class Training:
    """The defaults are the paper's."""

    learning_rate: Amount = 1e-4
    head_learning_rate: Amount | None = None
    weight_decay: Amount = 0.0
    batch_size: Count = 8
    max_epochs: Count = 100
    patience: Count = 5
    schedule: Literal["constant", "linear"] = "constant"
    warmup: Share = 0.0
    max_gradient_norm: Amount | None = None
    balance_classes: bool = False
    dropout: Share = 0.1


@dataclass(frozen=True)
class EndToEnd:
    """A classifier of speech, on the frames of `model` or with none on fbank. models/design.py reads it."""

    model: Weights | None = None
    # Several layers of a frozen Parakeet or Whisper are mixed.
    layer: Count | list[Count] | None = None
    frozen: bool = False
    standardise: bool = False
    augment: bool = False
    # How much a row that the teacher labelled counts beside one of train.
    taught: Amount = 0.0
    training: Training = Training()
    resources: Resources = Resources(4, 16, gpu=True)
    # A built-in one by name, or a class in `file`, which is given `options`.
    architecture: str | None = None
    file: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    pooling: Literal["mean", "attention", "logsumexp"] = "mean"
    # What the report calls it. It never makes a step stale.
    title: str | None = None


@dataclass(frozen=True)
class Probe:
    """A linear layer on the mean of each layer of a frozen encoder."""

    model: Weights
    standardise: bool = False
    training: Training = Training()


@dataclass(frozen=True)
class Adapter:
    """LoRA on every linear layer: a change of that rank, multiplied by `alpha / rank`."""

    rank: Count = 8
    alpha: Count = 16


@dataclass(frozen=True)
class Category:
    """Where a text model finds one of its categories, in rows that have no label of that name."""

    # Other names for it, or for kinds of it. The highest share counts.
    sources: list[str] = field(default_factory=list)
    # Whether it is a kind of toxicity, which a harmless row therefore lacks.
    toxic: bool = False
    # A row has it if it has one of these words or phrases, and otherwise not. `*` stands for any letters.
    words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    """Which rows of its sets a text model learns from."""

    max_words: Count | None = None
    # By set. Each combination of labels takes its turn, so that the rare ones are kept.
    max_rows: dict[str, Count] = field(default_factory=dict)
    # By set: how often each of its rows is read in an epoch.
    repeats: dict[str, Count] = field(default_factory=dict)
    # Leave out the sentences of their test sets, but for those that the labelled set has in train too.
    without_tests: bool = False
    # The share of the readings of English rows that get a fault such as a recogniser makes.
    misheard: Share = 0.0


@dataclass(frozen=True)
class TextModel:
    """A classifier of text. `otherwise` is used untrained when the corpus in `train` is not set."""

    model: Weights
    # `labelled` and corpora of text: one, several, or several with their weights.
    train: str | list[str] | dict[str, Amount] | None = None
    otherwise: Weights | None = None
    distinct: bool = False
    # Recognisers whose output on train is trained on too and, with `augment`, that on its degraded copies.
    heard_by: list[str] = field(default_factory=list)
    augment: bool = False
    # With one, the weights of `model` stay as they are.
    adapter: Adapter | None = None
    # By default it has every category of its sets, as they name them.
    categories: dict[str, Category] = field(default_factory=dict)
    select: Selection = Selection()
    training: Training = Training()
    resources: Resources = Resources(4, 16, gpu=True)

    @property
    def sets(self) -> dict[str, float]:
        """The weight of each set that is trained on: `labelled` first, and the others by name."""
        names = [self.train] if isinstance(self.train, str) else self.train or []
        weights = names if isinstance(names, dict) else dict.fromkeys(names, 1.0)
        order = sorted(weights, key=lambda name: (name != LABELLED, name))
        return {name: weights[name] for name in order if weights[name]}

    # What the report calls it. It never makes a step stale.
    title: str | None = None


@dataclass(frozen=True)
class Fusion:
    """The mean of an end-to-end system's log-odds, which has `weight`, and a cascade's."""

    e2e: str
    cascade: str
    weight: Share = 0.5


@dataclass(frozen=True)
class Cluster:
    """The defaults of --nj, --ngpu and --nodes under a cluster launcher."""

    nj: Count = 8
    ngpu: Annotated[int, Range(0)] = 1
    nodes: Count = 1
    # How often a job that ran out of time or was pre-empted is submitted again.
    resubmissions: Annotated[int, Range(0)] = 20


@dataclass(frozen=True)
class Report:
    # Whether the worst errors have their ids and can be played.
    clips: bool = True
    # Whether their audio is in the page itself. Most corpora may not be passed on.
    embed_audio: bool = False
    # The systems whose precision-recall curves share a plot. By default, the best on dev.
    plotted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Robustness:
    """Speech systems to test on degraded audio. The others are set against the first."""

    systems: list[str] = field(default_factory=list)
    rows: Annotated[int, Range(2)] = 500


@dataclass(frozen=True)
class ExportSettings:
    # By default the speech system that is best on dev.
    system: str | None = None
    onnx: bool = True
    # With one, a text model that was scored on reference transcripts alone can be exported behind it.
    recogniser: Weights | None = None
    # Whether calibrations and thresholds are fitted on dev. If not, every threshold is 0.5.
    calibrate: bool = True


@dataclass(frozen=True)
class Profile:
    labels: Labels = Labels()
    speech: dict[str, Speech] = field(default_factory=dict)
    language: Language = ENGLISH
    augment: Augment = field(default_factory=Augment)
    teacher: Teacher = field(default_factory=Teacher)
    pretrain: dict[str, Pretrain] = field(default_factory=dict)
    asr: dict[str, Asr] = field(default_factory=dict)
    e2e: dict[str, EndToEnd] = field(default_factory=dict)
    probe: dict[str, Probe] = field(default_factory=dict)
    text: dict[str, TextModel] = field(default_factory=dict)
    fusion: dict[str, Fusion] = field(default_factory=dict)
    robustness: Robustness = field(default_factory=Robustness)
    report: Report = field(default_factory=Report)
    export: ExportSettings = ExportSettings()
    notes: list[str] = field(default_factory=list)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    cache_gb: Amount = 20.0
    cluster: Cluster = Cluster()
