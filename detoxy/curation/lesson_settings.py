"""What a text teacher is given. It imports no PyTorch, so that planning can use it."""

from dataclasses import dataclass, field
from pathlib import Path

from detoxy.datadir.columns import LabelColumns


@dataclass(frozen=True)
class HeldOutSets:
    # Data directories.
    folders: list[Path]
    # The label tables that they come from, which also have the rows that --max-utts leaves out.
    tables: list[Path] = field(default_factory=list)
    columns: LabelColumns = field(default_factory=LabelColumns)
    language: str = "en"


@dataclass(frozen=True)
class TextSource:
    # The data directory of a corpus, or a file with a text on each line.
    path: Path
    # With none, all of its sentences are voiced.
    sentences: int | None = None


@dataclass(frozen=True)
class LessonSettings:
    held_out: HeldOutSets
    # Data directories whose audio is held out.
    held_out_audio: list[Path] = field(default_factory=list)
    # Data directories with transcripts.
    speech: list[Path] = field(default_factory=list)
    text: list[TextSource] = field(default_factory=list)
    voices: list[str] = field(default_factory=list)
    max_words: int = 20
    seed: int = 1
