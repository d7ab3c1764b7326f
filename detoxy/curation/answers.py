"""What annotators are asked, and how their answers become votes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detoxy.curation.sentiment import SENTIMENTS, parse_sentiment
from detoxy.errors import UserError

NO_VOTE = -1
# A file's name, the annotator, 1 for toxic or 0, and an index into SENTIMENTS. Either may be NO_VOTE.
Ballot = tuple[str, str, int, int]


def plain(word: str) -> str:
    """`Non-toxic`, `non toxic` and `NON_TOXIC` are one answer, but -1 is not 1."""
    return re.sub(r"(?<=[^\W\d_])[-_\s\u2010-\u2015]+(?=[^\W\d_])", "", word.strip().casefold())


@dataclass(frozen=True)
class Question:
    """The names and values of the labels in the annotation tool."""

    label: str | None = None
    toxic: Sequence[str] = ("toxic",)
    non_toxic: Sequence[str] = ("non-toxic",)
    abstain: Sequence[str] = ()
    sentiment: str = "sentiment"

    @cached_property
    def votes(self) -> dict[str, int]:
        votes: dict[str, int] = {"": NO_VOTE}
        for vote, values in ((1, self.toxic), (0, self.non_toxic), (NO_VOTE, self.abstain)):
            for value in values:
                if votes.setdefault(plain(value), vote) != vote:
                    raise UserError(f"the value '{value}' is empty, or is given two meanings")
        return votes

    def vote(self, value: str) -> int:
        """Raises ValueError."""
        if (vote := self.votes.get(plain(value))) is None:
            raise ValueError(
                f"{value!r} is not {' or '.join((*self.toxic, *self.non_toxic))}; "
                "name the values with --toxic, --non-toxic and --abstain"
            )
        return vote

    def mood(self, value: str) -> int:
        return (
            NO_VOTE if self.votes.get(plain(value)) == NO_VOTE else SENTIMENTS.index(parse_sentiment(value))
        )


@dataclass(frozen=True, slots=True)
class Entry:
    """One annotator's work on one file in an export: for each stretch, the values chosen by label."""

    export: Path
    file: str
    annotator: str
    stretches: list[dict[str, list[str]]]


def _label(entries: Sequence[Entry], question: Question) -> str:
    names = {plain(name): name for entry in entries for stretch in entry.stretches for name in stretch}
    wanted = [plain(question.label)] if question.label else list(names.keys() - {plain(question.sentiment)})
    if names and (len(wanted) != 1 or wanted[0] not in names):
        raise UserError(
            f"the export has the labels {', '.join(sorted(names.values()))}; "
            "say with --label which of them is about toxicity"
        )
    return wanted[0] if wanted else ""


def _agreed(votes: Iterable[int]) -> int:
    distinct = set(votes)
    return distinct.pop() if len(distinct) == 1 else NO_VOTE


def ballots(entries: Sequence[Entry], question: Question) -> Iterator[Ballot]:
    """A file is toxic if any stretch of it is, and non-toxic only if every stretch is."""
    label, sentiment = _label(entries, question), plain(question.sentiment)
    for entry in entries:
        stretches = [{plain(name): values for name, values in each.items()} for each in entry.stretches]
        try:
            votes = [_agreed(map(question.vote, each.get(label, ()))) for each in stretches]
            mood = _agreed(question.mood(value) for each in stretches for value in each.get(sentiment, ()))
        except ValueError as error:
            raise UserError(f"{entry.export}, {entry.file}: {error}") from error
        yield entry.file, entry.annotator, 1 if 1 in votes else _agreed(votes), mood
