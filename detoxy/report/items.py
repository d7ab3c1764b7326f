"""The rows of labelled sets as the audit needs them, from data directories or label tables."""

from pathlib import Path

from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.tables import read_tables
from detoxy.datadir.archive import stream_index
from detoxy.errors import UserError
from detoxy.evaluation.audit import Item
from detoxy.evaluation.measure import Truth
from detoxy.preparation.labelled import locate
from detoxy.preparation.own import find_sets, further_sets
from detoxy.report.sets import known_speaker, normalised, optional_table, read_truth
from detoxy.workdir import Layout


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
                known_speaker(speaker, corpus, key),
                corpus,
                sounds.get(key),
            )
        )
    return items


def _table_items(path: Path, language: str) -> list[Item]:
    rows = read_tables([path])
    placed, sentences = locate(rows, {}), normalised((row.text for row in rows), language)
    return [
        Item(
            (row.corpus, row.name),
            row.label,
            sentence,
            known_speaker(placed[row][0].speaker, row.corpus),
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
    elif (layout := Layout(folder)).text("train").is_dir():
        # Civil Comments lies there too, and so may a test set that has been given up.
        texts, listed = layout.text("train").parent, optional_table(layout.kept_rows)
        named = find_sets(texts) | {
            name: each for name, each in further_sets(texts).items() if name in listed
        }
        sets = {
            name: items_of(each, read_truth(each, language=language), layout.dump(name))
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
