"""Tweets that crowd workers labelled hate, offensive or neither.

By Davidson, Warmsley, Macy and Weber (2017); MIT licence.
"""

import html
import re
from pathlib import Path

from detoxy.corpora.corpus import TextCorpus, github_root, labelled_text
from detoxy.corpora.search import find_file
from detoxy.datadir.directory import Utterance
from detoxy.text.table import Row, read_rows

_FILE = "labeled_data.csv"
_ROOT = github_root(
    "DAVIDSON",
    "t-davidson/hate-speech-and-offensive-language",
    "cb50f7e9eb855a99abc51423bf40df0e26d6fe30",
    "data",
    {"all": (_FILE, "fcb8bc7c68120ae4af04a5b9acd58585513ede11e1548ebf36a5c2040b6f6281")},
)
# By the column that counts its votes.
_CLASSES = {"hate_speech": "class:hate", "offensive_language": "class:offensive", "neither": "class:neither"}
# Nobody says these aloud. An @ within a word stays, since it mostly masks a letter.
_LINK = r"https?:\S*|\bhtt?p?s?\u2026|\bwww\.\S+|\b[\w.]{1,64}@\w+\.(com|net|org)\b"
_NAMES = r"(\bRT\s*|(?<!\w))(@\w+)+:?"
_UNSPOKEN = re.compile(rf"{_LINK}|{_NAMES}|\bRT\b:?")


def _spoken(tweet: str) -> str:
    return " ".join(_UNSPOKEN.sub(" ", html.unescape(tweet)).split())


def _utterance(number: int, row: Row) -> Utterance:
    votes = {name: row.parse(column, int) for column, name in _CLASSES.items()}
    if min(votes.values()) < 0 or not (total := sum(votes.values())):
        raise row.error(f"expected counts of votes in {', '.join(_CLASSES)}")
    shares = {name: count / total for name, count in votes.items()}
    toxic = (total - votes["class:neither"]) / total
    return labelled_text(f"davidson_{number:05d}", _spoken(row["tweet"]), toxic, shares)


def _read(root: Path) -> dict[str, list[Utterance]]:
    rows = read_rows(find_file(root, _FILE), ["tweet", *_CLASSES])
    return {"train": [_utterance(number, row) for number, row in enumerate(rows)]}


CORPUS = TextCorpus(_ROOT, _read)
