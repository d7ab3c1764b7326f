"""Counting ballots: the majority's labels, and how well the annotators agree."""

import logging
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from detoxy.curation.agreement import Integers, cohen_kappa, fleiss_kappa, pair_tables
from detoxy.curation.answers import BLANK, NO_VOTE, Ballot, GivenShares
from detoxy.curation.categories import CategoryQuestion
from detoxy.curation.folder import Summary
from detoxy.curation.sentiment import SENTIMENTS
from detoxy.errors import UserError

log = logging.getLogger(__name__)

# The paper's.
_PANEL = 3
Answers = NDArray[np.int8]


class Tally:
    """Arrays by item. `identify` gives a file's utterance, so that two names for one are counted together."""

    def __init__(
        self,
        ballots: Iterable[Ballot | GivenShares],
        identify: Callable[[str], str],
        panel: int | None,
        questions: Sequence[CategoryQuestion] = (),
    ) -> None:
        # The name by which each item was first met, and the items' numbers by utterance.
        self.files: list[str] = []
        self.numbers: dict[str, int] = {}
        self.annotators: list[str] = []
        # By item, the categories that are nobody's votes.
        self.given: dict[int, dict[str, float]] = {}
        items, people, answers = self._number(ballots, identify)
        if not self.annotators:
            raise UserError("nobody has annotated anything yet")
        votes, moods, *categories = answers.reshape(len(items), -1).T
        spellings: dict[str, str] = {}
        for name in self.annotators:
            if (other := spellings.setdefault("".join(filter(str.isalnum, name.casefold())), name)) != name:
                log.warning(
                    "%r and %r count as two annotators; if they are one, spell them alike", other, name
                )
        # An annotator may meet an item more than once, after a second upload or in a later export.
        seats, seat = np.unique(items * len(self.annotators) + people, return_inverse=True)
        self._read_blanks(people, votes, dict(zip(questions, categories, strict=True)))
        del items, people
        self._items, self._people = np.divmod(seats, len(self.annotators))
        # For each category, every seat's vote for it or against it.
        self._category_votes: dict[str, Integers] = {}
        for question, column in zip(questions, categories, strict=True):
            chosen, twice = _one_each(seat, column, question.answers)
            if twice:
                log.warning(
                    "%d times an annotator gave one clip two answers on %s; neither counts",
                    twice,
                    question.name,
                )
            for name, answer in question.categories.items():
                self._category_votes[name] = np.where(chosen == NO_VOTE, NO_VOTE, chosen == answer)
        self._votes, contradicted = _one_each(seat, votes, 2)
        if contradicted:
            log.warning("%d times an annotator gave one clip both labels; neither counts", contradicted)
        self.counts = self._count(self._votes, 2)
        asked = np.bincount(self._items, minlength=len(self.files))
        # A sheet or a Label Studio export does not show who has yet to vote.
        self.panel = panel or max(min(_PANEL, len(self.annotators)), int(np.bincount(asked)[1:].argmax()) + 1)
        self.seats = np.maximum(self.counts.sum(1) if panel else asked, self.panel)
        self.labels = self._majority(self.counts)
        self.moods = self._majority(self._count(_one_each(seat, moods, len(SENTIMENTS))[0], len(SENTIMENTS)))

    def _number(
        self, ballots: Iterable[Ballot | GivenShares], identify: Callable[[str], str]
    ) -> tuple[Integers, Integers, Answers]:
        by_file: dict[str, int] = {}
        by_name: dict[str, int] = {}
        by_spelling: dict[str, int] = {}
        items, people, answers = array("q"), array("q"), array("b")
        for ballot in ballots:
            if isinstance(ballot, GivenShares):
                self.given.setdefault(by_file[ballot.file], {}).update(ballot.categories)
                continue
            file, name = ballot[:2]
            if (item := by_file.get(file)) is None:
                item = by_file[file] = self.numbers.setdefault(identify(file), len(self.files))
                if item == len(self.files):
                    self.files.append(file)
            if not name:
                continue
            if (person := by_spelling.get(name)) is None:
                folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
                person = by_spelling[name] = by_name.setdefault(folded, len(by_name))
                if person == len(self.annotators):
                    self.annotators.append(name)
            items.append(item)
            people.append(person)
            answers.extend(ballot[2:])
        return np.asarray(items), np.asarray(people), np.asarray(answers)

    def _read_blanks(
        self, people: Integers, votes: Answers, columns: Mapping[CategoryQuestion, Answers]
    ) -> None:
        """Someone who only ever says yes is ticking boxes, and says no by leaving one empty."""
        boxes = [column for question, column in columns.items() if not question.classes]
        said = np.zeros((2, len(self.annotators)), bool)
        for column in boxes:
            said[column[column >= 0], people[column >= 0]] = True
        ticks, named = said[1] & ~said[0], set[str]()
        for column in boxes:
            empty = (column == BLANK) & ticks[people] & (votes != NO_VOTE)
            column[empty] = 0
            named.update(self.annotators[person] for person in np.unique(people[empty]))
        if named:
            log.warning(
                "%s marked only the categories that apply, so their empty cells count as no",
                ", ".join(sorted(named)),
            )

    def _count(self, votes: Integers, kinds: int) -> Integers:
        columns = [
            np.bincount(self._items[votes == kind], minlength=len(self.files)) for kind in range(kinds)
        ]
        return np.stack(columns, axis=1)

    def _majority(self, counts: Integers) -> Integers:
        """More than half of the seats, filled or not, so that no vote to come could change it."""
        return np.where(2 * counts.max(1) > self.seats, counts.argmax(1), NO_VOTE)

    def reason(self, item: int) -> str:
        """Why an item has no label."""
        return "unfinished" if self.counts[item].sum() < self.seats[item] else "tie"

    def shares(self, category: str | None = None) -> NDArray[np.float64]:
        """Of each item's votes, the share for toxic or for a category. NaN where there are none."""
        counts = self.counts if category is None else self._count(self._category_votes[category], 2)
        with np.errstate(invalid="ignore"):
            return np.asarray(counts[:, 1] / counts.sum(1))

    def agreement(self, category: str | None = None) -> Summary:
        """On toxicity, or on a category."""
        every = self._votes if category is None else self._category_votes[category]
        counts, cast = self._count(every, 2), every != NO_VOTE
        items, people, votes = self._items[cast], self._people[cast], every[cast]
        pairs, kappas = [], defaultdict(list)
        for pair, table in pair_tables(items, people, votes).items():
            first, second = sorted(self.annotators[each] for each in pair)
            kappa, shared = cohen_kappa(table), int(table.sum())
            agreed = int(table.trace()) / shared
            pairs.append(
                {"first": first, "second": second, "items": shared, "agreement": agreed, "kappa": kappa}
            )
            if kappa is not None:
                for key in (*pair, None):
                    kappas[key].append(kappa)
        means = {key: fmean(values) for key, values in kappas.items()}
        majority = self._majority(counts)[items]
        total, toxic, judged, alike = (
            np.bincount(people[which], minlength=len(self.annotators)).tolist()
            for which in (slice(None), votes == 1, majority != NO_VOTE, majority == votes)
        )
        annotators = [
            {
                "annotator": name,
                "votes": total[at],
                "toxic": toxic[at],
                "with_majority": alike[at] / judged[at] if judged[at] else None,
                "kappa": means.get(at),
            }
            for name, at in sorted((name, at) for at, name in enumerate(self.annotators))
        ]
        return {
            "annotators": annotators,
            "pairs": sorted(pairs, key=lambda pair: (pair["first"], pair["second"])),
            "kappa": means.get(None),
            "fleiss_kappa": fleiss_kappa(counts),
        }


def _one_each(seat: Integers, votes: Answers, kinds: int) -> tuple[Integers, int]:
    """The vote of each seat, and the number of seats that have none because they gave several."""
    given = np.zeros((seat.max() + 1, kinds), bool)
    cast = votes >= 0
    given[seat[cast], votes[cast]] = True
    several = given.sum(1)
    return np.where(several == 1, given.argmax(1), NO_VOTE), int((several > 1).sum())
