"""Common Voice Scripted Speech, English: any full release from 6.1 on.

cv-corpus-25.0-2026-03-09/en/clips/common_voice_en_146280.mp3
cv-corpus-25.0-2026-03-09/en/{train,dev,test,validated,invalidated,other}.tsv
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from detoxy.corpora.corpus import UNKNOWN_SPEAKER, Corpus, CorpusClip, LabelledRow, Root
from detoxy.corpora.search import Tree, read_lines
from detoxy.errors import UserError

_HOME = "https://mozilladatacollective.com/organization/cmfh0j9o10006ns07jq45h7xk"
# The first three hold every clip; the others are subsets of `validated`.
_PARTS = ("validated", "other", "invalidated", "train", "dev", "test")
_COLUMNS = ("path", "client_id", "sentence")
# By column. Later releases have `accents`.
_ATTRIBUTES = {"accent": "accent", "accents": "accent", "gender": "gender", "age": "age"}


def _clips_folder(tree: Tree) -> Path | None:
    found = tree.folders("clips")
    english = [folder for folder in found if folder.parent.name == "en"] or found
    if len(english) > 1:
        raise UserError(f"{tree.root} holds both {english[0]} and {english[1]}; name one English release")
    return english[0] if english else None


def _entries(table: Path) -> Iterator[tuple[str, str, str, dict[str, str]]]:
    """Each clip's name, speaker and sentence, and what the speaker chose to say of themselves.

    Some sentences open a quote and never close it, so a CSV reader would swallow the rows after them.
    """
    lines = read_lines(table)
    header = next(lines, "").split("\t")
    if not set(_COLUMNS) <= set(header):
        raise UserError(f"{table} must be tab-separated, with the columns {', '.join(_COLUMNS)}")
    places = [header.index(column) for column in _COLUMNS]
    last = max(places)
    described = {_ATTRIBUTES[column]: at for at, column in enumerate(header) if column in _ATTRIBUTES}
    for line in lines:
        fields = line.split("\t")
        if len(fields) <= last:
            raise UserError(f"{table} has a row that is cut short, {line[-60:]!r}; unpack the table again")
        file, speaker, sentence = (fields[place] for place in places)
        if len(sentence) > 1 and sentence[0] == sentence[-1] == '"':
            sentence = sentence[1:-1].replace('""', '"')
        attributes = {name: fields[at] for name, at in described.items() if at < len(fields) and fields[at]}
        yield file.removesuffix(".mp3"), speaker, sentence, attributes


def _locate(tree: Tree, rows: Sequence[LabelledRow]) -> Iterator[CorpusClip]:
    clips = _clips_folder(tree)
    unplaced, speakers = {row.name for row in rows}, {}
    for part in _PARTS:
        if clips and unplaced and (table := clips.with_name(f"{part}.tsv")).is_file():
            speakers.update(
                {name: (who, about) for name, who, _, about in _entries(table) if name in unplaced}
            )
            unplaced -= speakers.keys()
    for row in rows:
        file = f"{row.name}.mp3"
        path = str(clips / file) if clips and (clips / file).is_file() else None
        speaker, attributes = speakers.get(row.name, (UNKNOWN_SPEAKER, None))
        yield CorpusClip(row.name, speaker, file, path, attributes=attributes)


def _speech(trees: Sequence[Tree], parts: Sequence[str]) -> Iterator[CorpusClip]:
    if (clips := _clips_folder(trees[0])) is None:
        raise UserError(f"there is no folder clips below {trees[0].root}; is it Common Voice?")
    # One listing, where a look-up for each of a million clips would take an hour over a network.
    present = set(os.listdir(clips))
    for part in parts:
        if not (table := clips.with_name(f"{part}.tsv")).is_file():
            raise UserError(f"{table} does not exist; get it, or change `parts`")
        for name, speaker, sentence, _ in _entries(table):
            file = f"{name}.mp3"
            yield CorpusClip(name, speaker, file, f"{clips}/{file}" if file in present else None, sentence)


CORPUS = Corpus(
    "Common Voice",
    [Root("COMMONVOICE", f"{_HOME} (Scripted Speech, English), after accepting its terms")],
    re.compile(r"common_voice_en_\d+"),
    _locate,
    speech=_speech,
    parts=_PARTS,
    default_parts=["validated"],
)
