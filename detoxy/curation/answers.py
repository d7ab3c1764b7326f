"""What annotators are asked, and how their answers become votes."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detoxy.curation.categories import CHECKLIST, CategoryQuestion
from detoxy.curation.sentiment import SENTIMENTS, parse_sentiment
from detoxy.datadir.categories import Categories
from detoxy.datadir.classes import category_name
from detoxy.datadir.votes import is_unknown
from detoxy.errors import UserError

log = logging.getLogger(__name__)

# BLANK is for a category that was asked and left empty, which some annotators do to say no.
NO_VOTE, BLANK = -1, -2
# A file's name, the annotator, and their answers: 1 for toxic or 0, an index into SENTIMENTS, and one for
# each of the survey's categories. Any may be NO_VOTE. With no annotator it only names the file.
Ballot = tuple[str, str, *tuple[int, ...]]
# The values that were chosen for a part of a clip, by label.
Stretch = dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class GivenShares:
    """Categories that a sheet gives for a clip as a whole, with no annotator's name."""

    file: str
    categories: Categories


def plain(word: str) -> str:
    """`Non-toxic`, `non toxic` and `NON_TOXIC` are one answer, but -1 is not 1."""
    return re.sub(r"(?<=[^\W\d_])[-_\s\u2010-\u2015]+(?=[^\W\d_])", "", word.strip().casefold())


@dataclass(frozen=True)
class Survey:
    """The names and values of the labels in the annotation tool."""

    label: str | None = None
    toxic: Sequence[str] = ("toxic",)
    non_toxic: Sequence[str] = ("non-toxic",)
    abstain: Sequence[str] = ()
    sentiment: str = "sentiment"
    categories: Sequence[CategoryQuestion] = ()
    # Those who have a column in a wide sheet, if the user names them.
    annotators: Sequence[str] = ()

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

    def abstains(self, value: str) -> bool:
        return is_unknown(value) or self.votes.get(plain(value)) == NO_VOTE

    def answer(self, category: CategoryQuestion, value: str) -> int:
        if not value:
            return BLANK
        is_class = category_name(value) in category.classes
        return NO_VOTE if self.abstains(value) and not is_class else category.answer(value)

    def ticked(self, values: Iterable[str], voted: bool) -> list[int]:
        """The answers in a checklist. An empty one says no to each, if the annotator has `voted`."""
        names = {each.name for each in self.categories if not each.classes}
        values = list(filter(None, map(str.strip, values)))
        chosen = {category_name(value) for value in values if not self.abstains(value)}
        if strange := chosen - names - {"none", "no"}:
            raise ValueError(f"{min(strange)!r} is not among --categories ({', '.join(sorted(names))})")
        answered = chosen or (voted and not values)
        return [
            int(each.name in chosen) if answered and each.name in names else NO_VOTE
            for each in self.categories
        ]


@dataclass(frozen=True, slots=True)
class ExportEntry:
    """One annotator's work on one file in an export."""

    export: Path
    file: str
    annotator: str
    stretches: list[Stretch]


def _label(entries: Sequence[ExportEntry], survey: Survey) -> str:
    names = {plain(name): name for entry in entries for stretch in entry.stretches for name in stretch}
    categories = [CHECKLIST, *(each.name for each in survey.categories)] if survey.categories else []
    others = set(map(plain, (survey.sentiment, *categories)))
    wanted = [plain(survey.label)] if survey.label else list(names.keys() - others)
    if names and (len(wanted) != 1 or wanted[0] not in names):
        raise UserError(
            f"the export has the labels {', '.join(sorted(names.values()))}; "
            "say with --label which of them is about toxicity, and name any categories in --categories"
        )
    if unused := [name for key, name in names.items() if key not in (*wanted, *others)]:
        log.warning("These labels of %s are not used: %s", entries[0].export, ", ".join(sorted(unused)))
    return wanted[0] if wanted else ""


def _agreed(votes: Iterable[int]) -> int:
    distinct = set(votes)
    return distinct.pop() if len(distinct) == 1 else NO_VOTE


def _any(votes: Sequence[int]) -> int:
    return 1 if 1 in votes else _agreed(votes)


def _categories(
    stretches: Sequence[Stretch], votes: Sequence[int], survey: Survey, listed: bool
) -> list[int]:
    """A category applies if it does to any stretch. Exclusive classes are those of the toxic stretches."""
    lists = [
        survey.ticked(each.get(CHECKLIST, ()), vote != NO_VOTE)
        for each, vote in zip(stretches, votes, strict=True)
        if listed
    ]
    toxic = [each for each, vote in zip(stretches, votes, strict=True) if vote == 1]
    answers = []
    for at, category in enumerate(survey.categories):
        counted = (category.classes and toxic) or stretches
        values = [value for each in counted for value in each.get(plain(category.name), ())]
        given = [survey.answer(category, value) for value in values] or [each[at] for each in lists]
        answers.append(_agreed(given) if category.classes else _any(given))
    return answers


def check_asked(path: Path, survey: Survey, topics: Collection[str]) -> None:
    """`topics` are the labels or columns that a file has."""
    found = set(map(plain, topics))
    if absent := [
        each.name
        for each in survey.categories
        if plain(each.name) not in found and (each.classes or CHECKLIST not in found)
    ]:
        log.warning("%s has no answers on %s", path, ", ".join(absent))


def ballots(entries: Sequence[ExportEntry], survey: Survey) -> Iterator[Ballot]:
    """A file is toxic if any stretch of it is, and non-toxic only if every stretch is."""
    label, sentiment = _label(entries, survey), plain(survey.sentiment)
    topics = {plain(name) for entry in entries for stretch in entry.stretches for name in stretch}
    check_asked(entries[0].export, survey, topics)
    # A list in which nothing is ticked is absent from its stretch.
    listed = bool(survey.categories) and CHECKLIST in topics
    for entry in entries:
        stretches = [{plain(name): values for name, values in each.items()} for each in entry.stretches]
        try:
            votes = [_agreed(map(survey.vote, each.get(label, ()))) for each in stretches]
            mood = _agreed(survey.mood(value) for each in stretches for value in each.get(sentiment, ()))
            categories = _categories(stretches, votes, survey, listed)
        except ValueError as error:
            raise UserError(f"{entry.export}, {entry.file}: {error}") from error
        answers: tuple[int, ...] = (_any(votes), mood, *categories)
        yield entry.file, entry.annotator, *answers
