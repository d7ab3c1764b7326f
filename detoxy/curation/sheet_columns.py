"""Which columns of a sheet hold whose answers.

A long sheet has a row for each vote. A wide one has a row for each clip, and columns for each annotator.
"""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from detoxy.curation.answers import Survey
from detoxy.curation.categories import CHECKLIST
from detoxy.datadir.classes import is_harmful
from detoxy.datadir.columns import (
    NOT_NAMES,
    ROLES,
    Headings,
    find_categories,
    find_label,
    heading_words,
    shown,
)
from detoxy.errors import UserError
from detoxy.text.table import Sheet, find_columns, read_sheet

log = logging.getLogger(__name__)

_HEADINGS = {
    "file": ("file name", "original filename", "audio", "audio file", "clip", "item", "path", "wav"),
    "id": ("utterance", "utterance id", "utt id", "utt", "item id", "clip id"),
    "annotator": (
        *("annotator id", "annotator name", "rater", "rater id"),
        *("worker id", "user", "username", "coder"),
    ),
    "text": (),
}
_ALIASES = {heading: name for name, headings in _HEADINGS.items() for heading in headings}
LABEL = "label"
_LABELS = (LABEL, "vote", "toxic", "is toxic", "toxicity")


@dataclass(frozen=True)
class Seat:
    """The places of one annotator's answers, by LABEL, the name of sentiment, CHECKLIST or a category."""

    # Empty in a long sheet.
    annotator: str
    places: dict[str, int] = field(default_factory=dict)


def label_column(headings: Sequence[str], name: str | None) -> list[tuple[str, int]]:
    return find_columns(headings, [name or LABEL], {} if name else dict.fromkeys(_LABELS, LABEL))


def _lacking(headings: list[str], label: str | None, others_needed: float) -> list[str]:
    """What keeps a line from being a sheet's header: it needs the label, or that many other columns."""
    found = dict(find_columns(headings, _HEADINGS, _ALIASES))
    clip = [] if found.keys() & {"file", "id"} else ["file"]
    others = sum(map(bool, map(str.strip, headings))) - len(found)
    return (
        clip
        if label_column(headings, label) or others >= others_needed
        else [*clip, (label or LABEL).lower()]
    )


def open_sheet(path: Path, survey: Survey) -> Sheet:
    """A long sheet comes first, since a workbook's mere list of clips looks like a wide one."""
    expected = f"file, and {survey.label or LABEL} or a column for each annotator"
    if not survey.annotators:
        with suppress(UserError):
            return read_sheet(path, partial(_lacking, label=survey.label, others_needed=math.inf), expected)
    least = 1 if survey.annotators else 2
    return read_sheet(path, partial(_lacking, label=survey.label, others_needed=least), expected)


def _without(heading: str, words: Sequence[str]) -> list[str]:
    own = heading_words(heading).split()
    dropped = {word for each in words for word in heading_words(each).split()}
    return [word for word in own if word not in dropped] or own


def _owner(heading: str, topics: Sequence[str]) -> str:
    """The same for `Rater 1`, `label_1` and `insult (rater 1)`."""
    return "".join(_without(" ".join(_without(heading, topics)), list(ROLES)))


class SheetColumns:
    """`holds_votes` tells whether most of what is written in a column is a vote. Raises ValueError."""

    def __init__(self, sheet: Sheet, survey: Survey, holds_votes: Callable[[int], bool]) -> None:
        self.sheet, self.survey = sheet, survey
        self.fixed = sheet.columns(_HEADINGS, _ALIASES)
        self.headings = Headings(sheet.headings, self.fixed.values())
        self._label_words = [survey.label] if survey.label else _LABELS
        topics = self._topics()
        free = [heading if at in self.headings.free else "" for at, heading in enumerate(sheet.headings)]
        if len(label := label_column(free, survey.label)) > 1:
            raise ValueError(f"there are two columns for {label[0][0]}; remove one, or name them apart")
        self.is_wide = "annotator" not in self.fixed and bool(survey.annotators or not label)
        if self.is_wide:
            self.seats = self._annotators(holds_votes)
        else:
            self.seats = [Seat("", {LABEL: at}) for _, at in label]
        if not self.seats:
            raise UserError(
                f"{sheet.path} has no column {(survey.label or LABEL).lower()}; name another with --label, "
                "or with --annotators a column of votes for each annotator"
            )
        self.headings.take(seat.places[LABEL] for seat in self.seats)
        # In a wide sheet, a lone column for a category is about the clip, and is nobody's vote.
        self.of_clip: dict[str, int] = {}
        for topic, places in topics.items():
            if len(places) != 1:
                self._share_out(topic, places)
            elif not self.is_wide:
                self.seats[0].places[topic] = places[0]
            elif topic == survey.sentiment:
                # The annotators' common answer, and so their majority.
                for seat in self.seats:
                    seat.places[topic] = places[0]
            else:
                self.of_clip[topic] = places[0]

    def _topics(self) -> dict[str, list[int]]:
        names = [each.name for each in self.survey.categories]
        topics = {each.name: each.places for each in find_categories(self.headings, names)} if names else {}
        for topic in (self.survey.sentiment, *([CHECKLIST] if names else [])):
            topics[topic] = self.headings.exactly(topic)
            # Beside one column of labels, sentiment_model and sentiment_score are not two people's.
            if self.survey.annotators or not label_column(self.sheet.headings, self.survey.label):
                topics[topic] = topics[topic] or self.headings.of_annotators(topic)
            self.headings.take(topics[topic])
        return topics

    def _share_out(self, topic: str, places: Sequence[int]) -> None:
        owners = {
            _owner(self.sheet.headings[seat.places[LABEL]], self._label_words): seat for seat in self.seats
        }
        for at in places:
            seat = owners.get(_owner(self.sheet.headings[at], [topic]))
            if not (seat and self.is_wide) or seat.places.setdefault(topic, at) != at:
                raise ValueError(
                    f"whose {topic} is in the column {self.sheet.headings[at]!r}? Expected an annotator's "
                    f"name in its heading, as in ann and ann_{topic}"
                )

    def _annotators(self, holds_votes: Callable[[int], bool]) -> list[Seat]:
        if self.survey.annotators:
            return [Seat(name, {LABEL: self._named(name)}) for name in self.survey.annotators]
        candidates = self._candidates()
        others = Headings(
            [each if at in candidates else "" for at, each in enumerate(self.sheet.headings)], []
        )
        if self.survey.label:
            places = others.of_annotators(self.survey.label)
        else:
            places = find_label(others, [], [_LABELS]).places or list(filter(holds_votes, candidates))
        if len(places) < 2:
            return []
        log.warning(
            "These columns of %s are taken for annotators: %s. To choose others, give --annotators",
            self.sheet.path,
            shown(self.sheet.headings, places),
        )
        return [Seat(self._name(self.sheet.headings[at]), {LABEL: at}) for at in places]

    def _name(self, heading: str) -> str:
        words = _without(heading, self._label_words)
        return heading if words == heading_words(heading).split() else " ".join(words)

    def _candidates(self) -> list[int]:
        """Not `threat` or `ann_threat`, nor `ann_spam` beside `ann`: those are about categories."""
        rests = {at: _without(heading, self._label_words) for at, heading in self.headings.free.items()}
        names = {" ".join(words) for words in rests.values() if words}

        def is_category(words: list[str]) -> bool:
            extends = not words[-1].isdecimal() and names & {" ".join(words[:-1]), " ".join(words[1:])}
            return bool(extends) or any(map(is_harmful, (*words, *map("_".join, pairwise(words)))))

        return [
            at
            for at, words in rests.items()
            if words and NOT_NAMES.isdisjoint(words) and not is_category(words)
        ]

    def _named(self, name: str) -> int:
        wanted = _owner(name, self._label_words)
        free = self.headings.free.items()
        places = self.headings.exactly(name) or [
            at for at, heading in free if _owner(heading, self._label_words) == wanted
        ]
        if len(places) != 1:
            raise ValueError(self.headings.absent(name, "--annotators"))
        return places[0]
