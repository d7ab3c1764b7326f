"""Toxic Spans: toxic Civil Comments, in which crowd raters marked the words and said what was wrong.

By Pavlopoulos, Sorensen, Laugier and Androutsopoulos (2021); CC0. Every comment was rated toxic in Civil
Comments, so the label is always 1: the corpus teaches categories, and needs another set beside it.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from detoxy.corpora.corpus import TextCorpus, github_root, labelled_text
from detoxy.corpora.search import find_file
from detoxy.datadir.categories import Categories
from detoxy.datadir.directory import Utterance
from detoxy.text.table import read_rows, read_sheet

log = logging.getLogger(__name__)

_ROOT = github_root(
    "TOXIC_SPANS",
    "ipavlopoulos/toxic_spans",
    "beaf170538df8275c3447b2e26070f2f82e55272",
    "data",
    {
        "annotations": (
            "annotations.csv",
            "f67725aa9de73cd4ef9050222f6ae985ef0e33e8da89cb8137ffeb9a1d0fc32b",
        ),
        "comments": ("comments.csv", "76cd6ebd10a890d269c0a7e5e451f3da12375219906f314fd9cfb1e18b1a905f"),
        "spans": ("spans.csv", "389c6964db5d96d79ecfe038aa4ffe04abafd64b6d6427fbad4ec7fb2c7672aa"),
    },
)
_CATEGORIES = {
    "Insult": "insult",
    "Threat": "threat",
    "Identity based Attack": "identity_attack",
    "Profane/Obscene": "profanity",
    "Other Toxicity": "other_toxicity",
}


@dataclass
class _Comment:
    text: str
    raters: int = 0
    # Who marked it, its category, and its start and end in the text.
    spans: list[tuple[str, str, int, int]] = field(default_factory=list)

    def categories(self) -> Categories:
        """The share of raters who marked a span of each. If nobody marked any, they are not known."""
        votes = Counter(name for _, name in {span[:2] for span in self.spans})
        return {name: votes[name] / self.raters for name in _CATEGORIES.values()} if votes else {}

    def marked_words(self) -> Categories:
        words = list(enumerate(re.finditer(r"\S+", self.text)))
        marks = {
            (number, name, rater)
            for rater, name, start, end in self.spans
            for number, word in words
            if word.start() < end and start < word.end()
        }
        votes = Counter((number, name) for number, name, _ in marks)
        return {f"{number}:{name}": votes[number, name] / self.raters for number, name in sorted(votes)}


def _texts(path: Path) -> Iterator[tuple[str, str]]:
    """Not stripped at the end or the start, from which the spans are counted."""
    names = ("comment_id", "comment_text")
    sheet = read_sheet(path, lambda cells: [name for name in names if name not in cells], ", ".join(names))
    key, text = map(sheet.headings.index, names)
    return ((cells[key], "".join(cells[text : text + 1])) for _, cells in sheet.rows)


def _comments(root: Path) -> dict[str, _Comment]:
    comments = {key: _Comment(text) for key, text in _texts(find_file(root, "comments.csv"))}
    rated: dict[str, _Comment] = {}
    for row in read_rows(find_file(root, "annotations.csv"), ["annotation", "comment_id"]):
        if (comment := comments.get(row["comment_id"])) is None:
            raise row.error(f"the comment {row['comment_id']} is not in comments.csv")
        rated[row["annotation"]] = comment
        comment.raters += 1
    broken = 0
    for row in read_rows(find_file(root, "spans.csv"), ["annotation", "type", "start", "end"]):
        comment, name = rated.get(row["annotation"]), _CATEGORIES.get(row["type"])
        start, end = row.parse("start", int), row.parse("end", int)
        if comment and name and 0 <= start < end <= len(comment.text):
            comment.spans.append((row["annotation"], name, start, end))
        else:
            broken += 1
    log.info("Left out %d lines of spans.csv that have no known type or lie outside their comment", broken)
    return {f"toxic_spans_{key}": comment for key, comment in comments.items()}


def _read(root: Path) -> dict[str, list[Utterance]]:
    return {
        "train": [
            labelled_text(key, each.text, 1, each.categories()) for key, each in _comments(root).items()
        ]
    }


def _spans(root: Path) -> dict[str, Categories]:
    return {key: comment.marked_words() for key, comment in _comments(root).items()}


CORPUS = TextCorpus(_ROOT, _read, spans=_spans)
