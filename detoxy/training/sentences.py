"""The rows that a classifier of text learns from, and how much each counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from detoxy.config.schema import TextModel
from detoxy.datadir.copies import AUGMENTED, original_id
from detoxy.datadir.directory import read_labels, read_table
from detoxy.errors import UserError
from detoxy.text.normalise import normalise


class TextRow(NamedTuple):
    text: str
    label: int
    weight: float = 1.0


def read_texts(folder: Path, language: str = "en") -> dict[str, str]:
    if not (folder / "text").exists():
        raise UserError(f"{folder} has no transcripts, which this system needs; leave it out with --systems")
    return {key: normalise(text, language) for key, text in read_table(folder / "text").items()}


def _recognised(heard: Sequence[Path], sets: Sequence[str], language: str) -> Iterator[tuple[str, str]]:
    """Each transcript, after the id of its labelled row."""
    for folder in heard:
        for name in sets:
            texts = read_texts(folder / name, language)
            yield from ((original_id(name, key), text) for key, text in texts.items())


def training_rows(
    config: TextModel, train: Path, heard: Sequence[Path], language: str = "en"
) -> list[TextRow]:
    """The reference transcripts of `train`, then what the recognisers in `heard` made of its clips."""
    labels, gold = read_labels(train), read_texts(train, language)
    sets = ["train", *[AUGMENTED] * config.augment]
    # Where nothing was heard, there is nothing to learn the label from.
    recognised = (each for each in _recognised(heard, sets, language) if each[1])
    rows = [(gold[key], labels[key], text) for key, text in (*gold.items(), *recognised)]
    if not config.distinct:
        return [TextRow(text, label) for _, label, text in rows]
    rows = list(dict.fromkeys(rows))
    # So a sentence counts once, however many people read it and in however many ways it was heard.
    versions = Counter((sentence, label) for sentence, label, _ in rows)
    return [TextRow(text, label, 1 / versions[sentence, label]) for sentence, label, text in rows]


def dev_rows(dev: Path, heard: Sequence[Path], language: str = "en") -> list[TextRow]:
    """A model that is meant for recognised words is judged on them."""
    labels = read_labels(dev)
    texts = _recognised(heard, ["dev"], language) if heard else read_texts(dev, language).items()
    return [TextRow(text, labels[key]) for key, text in texts]
