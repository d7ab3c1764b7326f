"""Labelled sets as evaluation needs them, from data directories or label tables."""

from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np

from detoxy.corpora.corpus import UNKNOWN_SPEAKER
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.tables import read_tables
from detoxy.datadir.archive import stream_index
from detoxy.datadir.directory import read_labels, read_table
from detoxy.errors import UserError
from detoxy.evaluation.audit import Item
from detoxy.evaluation.figures import Truth
from detoxy.preparation.labelled import locate
from detoxy.preparation.own import find_sets, further_sets
from detoxy.text.normalise import normalise

TITLES = {"train": "Train", "dev": "Dev", "test": "Test", "test_trigger": "Test-T"}


def set_title(name: str) -> str:
    return TITLES.get(name, name)


def optional_table(path: Path) -> dict[str, str]:
    return read_table(path) if path.exists() else {}


def corpus_title(name: str) -> str:
    return CORPORA[name].title if name in CORPORA else name or "none"


def _normalised(texts: Iterable[str], language: str) -> list[str]:
    return list(map(cache(partial(normalise, language=language)), texts))


def read_sentences(folder: Path, language: str) -> set[str]:
    if not (sentences := set(_normalised(read_table(folder / "text").values(), language))):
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
        _normalised((texts.get(key, "") for key in ids), language) if any(texts.values()) else None,
        [corpora.get(key, "") for key in ids] if corpora else None,
        trained_on,
    )


def _known(speaker: str | None, corpus: str | None) -> str | None:
    return None if speaker in (UNKNOWN_SPEAKER, f"{corpus}_{UNKNOWN_SPEAKER}") else speaker


def items_of(folder: Path, truth: Truth, dump: Path | None = None) -> list[Item]:
    """`dump` has the set's archives, if they have been made."""
    sounds = (
        {clip.id: clip.checksum for clip in stream_index(dump)} if dump and (dump / "index").exists() else {}
    )
    speakers, items = optional_table(folder / "utt2spk"), []
    for at, key in enumerate(truth.ids):
        speaker, corpus = speakers.get(key), truth.corpora[at] if truth.corpora else None
        # A row of a label table keeps its FileName when another voice reads it.
        name, form = key.removeprefix(f"{speaker}-"), CORPORA[corpus].file_name if corpus in CORPORA else None
        items.append(
            Item(
                (corpus, name) if form and form.fullmatch(name) else key,
                int(truth.labels[at]),
                truth.sentences[at] if truth.sentences else None,
                # Kaldi's way to say that the speaker is not known is to give the utterance's own id.
                None if speaker == key else _known(speaker, corpus),
                corpus,
                sounds.get(key),
            )
        )
    return items


def _table_items(path: Path, language: str) -> list[Item]:
    rows = read_tables([path])
    placed, sentences = locate(rows, {}), _normalised((row.text for row in rows), language)
    return [
        Item(
            (row.corpus, row.name),
            row.label,
            sentence,
            _known(placed[row][0].speaker, row.corpus),
            row.corpus,
        )
        for row, sentence in zip(rows, sentences, strict=True)
    ]


def read_items(folder: Path, language: str) -> dict[str, list[Item]]:
    """The sets of a folder of label tables, a work folder or a folder of data directories."""
    if (folder / TABLES["train"]).exists():
        sets = {
            name: _table_items(folder / file, language)
            for name, file in TABLES.items()
            if (folder / file).exists()
        }
    elif ((texts := folder / "data" / "text") / "train").is_dir():
        # Civil Comments lies there too, and so may a test set that has been given up.
        listed = optional_table(texts / "rows.tsv")
        named = find_sets(texts) | {
            name: each for name, each in further_sets(texts).items() if name in listed
        }
        sets = {
            name: items_of(each, read_truth(each, language=language), folder / "dump" / name)
            for name, each in named.items()
        }
    elif (folder / "train").is_dir():
        named = find_sets(folder) | further_sets(folder)
        sets = {name: items_of(each, read_truth(each, language=language)) for name, each in named.items()}
    elif not folder.exists():
        raise UserError(f"{folder} does not exist")
    else:
        raise UserError(
            f"{folder} holds no train.csv, train/ or data/text/train/; expected a folder of label tables, "
            "a folder of data directories, or a work folder after stage 1"
        )
    if len(sets) < 2:
        raise UserError(f"{folder} has only a training set; expected a dev or test set beside it")
    return sets
