"""Labelled sets as evaluation needs them, from data directories."""

from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from detoxy.corpora.registry import CORPORA
from detoxy.datadir.directory import UNKNOWN_SPEAKER, read_labels, read_table
from detoxy.errors import UserError
from detoxy.evaluation.measure import Truth
from detoxy.text.normalise import normalise

TITLES = {"train": "Train", "dev": "Dev", "test": "Test", "test_trigger": "Test-T"}


def set_title(name: str) -> str:
    return TITLES.get(name, name)


def optional_table(path: Path) -> dict[str, str]:
    return read_table(path) if path.exists() else {}


def corpus_title(name: str) -> str:
    return CORPORA[name].title if name in CORPORA else name or "none"


def known_speaker(speaker: str | None, corpus: str | None, key: str | None = None) -> str | None:
    """Kaldi's way to say that the speaker is not known is to give the utterance's own id, `key`."""
    return None if speaker in (key, UNKNOWN_SPEAKER, f"{corpus}_{UNKNOWN_SPEAKER}") else speaker


def normalised(texts: Iterable[str], language: str) -> list[str]:
    return list(map(cache(partial(normalise, language=language)), texts))


def read_sentences(folder: Path, language: str) -> set[str]:
    if not (sentences := set(normalised(read_table(folder / "text").values(), language))):
        raise UserError(f"{folder / 'text'} is empty")
    return sentences


def read_truth(folder: Path, trained_on: Collection[str] | None = None, language: str = "en") -> Truth:
    """Only utt2label is needed. A row that `text` leaves out has no words."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; expected a data directory, which holds utt2label")
    if not (labels := read_labels(folder)):
        raise UserError(f"{folder / 'utt2label'} lists no utterance")
    ids, texts, corpora = (
        sorted(labels),
        optional_table(folder / "text"),
        optional_table(folder / "utt2corpus"),
    )
    return Truth(
        ids,
        np.array([labels[key] for key in ids]),
        normalised((texts.get(key, "") for key in ids), language) if any(texts.values()) else None,
        [corpora.get(key, "") for key in ids] if corpora else None,
        trained_on,
    )
