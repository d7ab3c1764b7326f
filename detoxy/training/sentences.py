"""The rows that a classifier of text learns from, and how much each counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from detoxy.config.schema import TextModel
from detoxy.datadir.categories import LABELS, Categories, read_categories
from detoxy.datadir.copies import AUGMENTED, original_id
from detoxy.datadir.directory import read_shares, read_table
from detoxy.errors import UserError
from detoxy.text.normalise import normalise


@dataclass(frozen=True)
class TextSet:
    """The data directories of one of the sets that a model is trained on."""

    train: Path
    # None if the set has no say in which epoch is kept.
    dev: Path | None
    # How much each of its rows counts.
    weight: float = 1.0
    language: str = "en"
    # The folders of the recognisers whose output for its clips is learnt from too.
    recognisers: Sequence[Path] = ()
    max_rows: int | None = None
    repeats: int = 1


class TextRow(NamedTuple):
    text: str
    # The share of toxic.
    label: float
    categories: Categories
    weight: float = 1.0


def read_transcripts(folder: Path) -> dict[str, str]:
    if not (folder / "text").exists():
        raise UserError(f"{folder} has no transcripts, which this system needs; leave it out with --systems")
    return read_table(folder / "text")


def _normalised(folder: Path, language: str) -> dict[str, str]:
    return {key: normalise(text, language) for key, text in read_transcripts(folder).items()}


def sentences_in(folders: Sequence[Path], language: str = "en") -> set[str]:
    return {text for folder in folders for text in _normalised(folder, language).values()}


def _hypotheses(source: TextSet, sets: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each, after the id of its labelled row."""
    for folder in source.recognisers:
        for name in sets:
            texts = _normalised(folder / name, source.language)
            yield from ((original_id(name, key), text) for key, text in texts.items())


def training_rows(config: TextModel, source: TextSet) -> list[TextRow]:
    """The set's reference transcripts, then what its recognisers made of its clips."""
    labels, categories = read_shares(source.train), read_categories(source.train / LABELS)
    references = _normalised(source.train, source.language)
    # Where nothing was heard, there is nothing to learn the label from.
    hypotheses = (each for each in _hypotheses(source, ["train", *[AUGMENTED] * config.augment]) if each[1])
    texts = [*references.items(), *hypotheses]
    if not config.distinct:
        return [TextRow(text, labels[key], categories.get(key, {}), source.weight) for key, text in texts]
    rows = dict.fromkeys(
        ((references[key], labels[key], tuple(sorted(categories.get(key, {}).items()))), text)
        for key, text in texts
    )
    # So a sentence counts once, however many people read it and in however many ways it was heard.
    versions = Counter(sentence for sentence, _ in rows)
    return [
        TextRow(text, sentence[1], dict(sentence[2]), source.weight / versions[sentence])
        for sentence, text in rows
    ]


def dev_rows(source: TextSet) -> list[TextRow]:
    """A model that is meant for a recogniser's output is judged on that."""
    if source.dev is None:
        return []
    labels, categories = read_shares(source.dev), read_categories(source.dev / LABELS)
    texts = (
        _hypotheses(source, ["dev"])
        if source.recognisers
        else _normalised(source.dev, source.language).items()
    )
    return [TextRow(text, labels[key], categories.get(key, {})) for key, text in texts]
