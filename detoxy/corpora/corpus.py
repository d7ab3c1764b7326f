"""What a corpus module provides."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.corpora.search import Tree
from detoxy.datadir.categories import Categories
from detoxy.datadir.directory import UNKNOWN_SPEAKER as UNKNOWN_SPEAKER
from detoxy.datadir.directory import Utterance, if_split, majority
from detoxy.text.normalise import normalise


@dataclass(frozen=True, slots=True)
class LabelledRow:
    """A row of a label table. `corpus` is its Dataset as a `key`, and `name` its FileName."""

    corpus: str
    name: str
    text: str
    label: int
    start: float | None = None
    end: float | None = None
    # As an Utterance has them.
    share: float | None = None
    categories: Categories = field(default_factory=dict, hash=False)
    attributes: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class CorpusClip:
    """An utterance as its corpus knows it. `path` is None if the file called `file` is not there."""

    name: str
    speaker: str
    file: str
    path: str | None
    text: str | None = None
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    # What the corpus says of the speaker, for the clips of labelled rows.
    attributes: Mapping[str, str] | None = None

    @property
    def source(self) -> Source | None:
        return None if self.path is None else Source(self.path, self.start, self.end, self.channel)

    @property
    def recording(self) -> str | None:
        """The id of the recording, if the clip is only a part of one."""
        if self.end is None:
            return None
        return self.file.rpartition(".")[0] + ("" if self.channel is None else f"-{'AB'[self.channel]}")


@dataclass(frozen=True)
class Archive:
    """A file that needs no account. `checksum` is a hashlib algorithm, a colon and the digest."""

    url: str
    gigabytes: float
    checksum: str


@dataclass(frozen=True)
class Root:
    """A variable of db.sh, where to get what it names, and its archives by part if it is free."""

    variable: str
    where: str
    archives: Mapping[str, Archive] = field(default_factory=dict)
    # Whether it is so small that it is downloaded unless the variable is set.
    small: bool = False
    # Where it is in this repository, if it is, unless the variable is set.
    shipped: Path | None = None


def github_root(
    variable: str, repository: str, commit: str, folder: str, files: Mapping[str, tuple[str, str]]
) -> Root:
    """A few megabytes in a repository's folder. `files` has the name and the SHA-256 of each part."""
    archives = {
        part: Archive(
            f"https://raw.githubusercontent.com/{repository}/{commit}/{folder}/{name}",
            0.002,
            f"sha256:{digest}",
        )
        for part, (name, digest) in files.items()
    }
    return Root(variable, f"https://github.com/{repository}", archives, small=True)


# The one archive of a corpus that has no parts.
WHOLE = "all"


@dataclass(frozen=True)
class Corpus:
    title: str
    # The first holds the audio.
    roots: Sequence[Root]
    # For a source of labelled rows: the form of a FileName, and the clips of such rows in their order.
    file_name: re.Pattern[str] | None = None
    locate: Callable[[Tree, Sequence[LabelledRow]], Iterator[CorpusClip]] | None = None
    # Whether its rows need Starting and Ending.
    timed: bool = False
    # For a source of speech sets: the clips of some parts, given a tree for each root.
    speech: Callable[[Sequence[Tree], Sequence[str]], Iterator[CorpusClip]] | None = None
    parts: Sequence[str] = ()
    default_parts: Sequence[str] = ()
    transcribed: bool = True

    @cached_property
    def name(self) -> str:
        return key(self.title)


@dataclass(frozen=True)
class TextCorpus:
    """Labelled text with no audio."""

    root: Root
    # The rows of each split that it has, given what the root names. With no splits, all are `train`.
    read: Callable[[Path], dict[str, list[Utterance]]]
    # Its other splits, each with the share of train that is cut off for it if `read` gives none.
    held_out: Mapping[str, float] = field(default_factory=lambda: {"dev": 0.1, "test": 0.1})
    # Texts that this makes equal stay in one split.
    sentence: Callable[[str], str] = normalise
    # By id, the share of raters who marked each word, under `<its number>:<category>`.
    spans: Callable[[Path], Mapping[str, Categories]] | None = None
    # The size of its sets.
    disk_gb: float = 0.01

    @property
    def splits(self) -> list[str]:
        return ["train", *self.held_out]


def labelled_text(
    name: str, text: str, share: float, categories: Categories, attributes: Mapping[str, str] | None = None
) -> Utterance:
    """A row of a text corpus, which is its own speaker."""
    return Utterance(
        name,
        name,
        text,
        majority(share),
        share=if_split(share),
        categories=categories,
        attributes=attributes or {},
    )


def key(title: str) -> str:
    """`Common Voice`, `common_voice` and `CommonVoice` are all `commonvoice`."""
    return re.sub(r"[\W_]+", "", title.casefold())


def speaker_id(name: str) -> str:
    """Every character left sorts after `-`, so ids `<speaker>-<name>` sort as their speakers do."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name)
