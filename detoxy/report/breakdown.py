"""A system's metrics on a set for each category, and for each group of rows that share an attribute."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from detoxy.datadir.attributes import read_attributes
from detoxy.datadir.categories import (
    LABELS,
    MAJORITY,
    Categories,
    category_names,
    exclusive_classes,
    read_categories,
)
from detoxy.datadir.directory import read_shares
from detoxy.evaluation.classes import UNDECIDED, measure_classes
from detoxy.evaluation.groups import assign_groups, measure_groups, word_errors_by_group
from detoxy.evaluation.measure import Intervals, Metrics, Truth, measure
from detoxy.evaluation.metrics import THRESHOLD, Counts, Floats, Mask
from detoxy.evaluation.resampling import Interval, f1_with_interval
from detoxy.evaluation.wer import utterance_errors
from detoxy.report.sets import known_speaker, optional_table

# By category, in the order of a set's ids. NaN stands for a row that lacks the category.
Columns = dict[str, Floats]
# By attribute and group: a WER and its interval.
GroupErrors = dict[str, dict[str, tuple[float | None, Interval]]]


def as_columns(ids: list[str], rows: Mapping[str, Categories]) -> Columns:
    aligned = [rows.get(key, {}) for key in ids]
    return {name: np.array([row.get(name, np.nan) for row in aligned]) for name in category_names(aligned)}


def _brier(shares: Floats, scores: Floats) -> float | None:
    """The mean squared gap between score and share, which is the one metric that sees a split vote."""
    gaps = (shares - scores)[~np.isnan(shares - scores)]
    return float(np.mean(gaps**2)) if len(gaps) else None


class _Task(NamedTuple):
    """A category as a question of yes or no."""

    shares: Floats
    positive: Mask
    scores: Floats
    # Where no threshold decides.
    flagged: Mask | None = None


class _Classes:
    """A label of exclusive classes. A row's class has the most votes, and a system's the highest score."""

    def __init__(self, names: list[str], shares: Columns, scores: Columns) -> None:
        absent = np.full_like(next(iter(shares.values())), np.nan)
        votes, values = (
            np.column_stack([each.get(name, absent) for name in names]) for each in (shares, scores)
        )
        self.names, self.shares, self.scores = names, np.nan_to_num(votes), np.nan_to_num(values)
        known, self.scored = (~np.isnan(each).all(1) for each in (votes, values))
        self.tied = known & ((self.shares == self.shares.max(1, keepdims=True)).sum(1) > 1)
        self.labelled, self.true = known & ~self.tied, self.shares.argmax(1)
        self.decisions = np.where(self.scores.any(1), self.scores.argmax(1), UNDECIDED)

    def measure(self, units: Counts) -> Metrics:
        rows = self.labelled & self.scored
        return {
            "classes": [name.partition(":")[2] for name in self.names],
            **measure_classes(self.true[rows], self.decisions[rows], units[rows], len(self.names)),
            "tied": int(self.tied.sum()),
            "missing": int((self.labelled & ~self.scored).sum()),
        }

    def against_the_rest(self) -> dict[str, _Task]:
        return {
            name: _Task(
                np.where(self.labelled, self.shares[:, at], np.nan),
                self.true == at,
                np.where(self.scored, self.scores[:, at], np.nan),
                self.decisions == at,
            )
            for at, name in enumerate(self.names)
        }


class Breakdown:
    """What a data directory says of its rows beyond toxic or not."""

    def __init__(self, folder: Path, truth: Truth) -> None:
        self.folder, self.truth = folder, truth
        self.toxic_shares = truth.align(read_shares(folder))
        self.shares = as_columns(truth.ids, read_categories(folder / LABELS))
        self.groups = {
            name: assign_groups([values.get(key) for key in truth.ids])
            for name, values in read_attributes(folder).items()
            # Every metric comes by corpus already.
            if name != "corpus" and not values.keys().isdisjoint(truth.ids)
        }

    @cached_property
    def _speakers(self) -> Counts:
        named, numbers = optional_table(self.folder / "utt2spk"), dict[str, int]()
        corpora = self.truth.corpora or [""] * len(self.truth.ids)
        known = (
            known_speaker(named.get(key), corpus, key)
            for key, corpus in zip(self.truth.ids, corpora, strict=True)
        )
        return np.array(
            [numbers.setdefault(each, len(numbers)) if each else -1 - at for at, each in enumerate(known)]
        )

    def describe(
        self,
        scores: Floats,
        categories: Columns,
        word_errors: GroupErrors | None = None,
        threshold: float = THRESHOLD,
        thresholds: Mapping[str, float] | None = None,
    ) -> Metrics:
        """Those of `brier`, `categories` and `by_group` that the labels call for.

        `thresholds` has the categories whose threshold is not `threshold`.
        """
        metrics: Metrics = {}
        if (self.toxic_shares != self.truth.labels).any():
            metrics["brier"] = _brier(self.toxic_shares, scores)
        if found := self._categories(categories, threshold, thresholds or {}):
            metrics["categories"] = found
        for attribute, groups in self.groups.items():
            found = measure_groups(self.truth, groups, self._speakers, scores > threshold, ~np.isnan(scores))
            for group, (rate, ends) in (word_errors or {}).get(attribute, {}).items():
                found[group]["wer"], found[group]["intervals"]["wer"] = rate, ends
            metrics.setdefault("by_group", {})[attribute] = found
        return metrics

    def unmatched(self, scores: Columns) -> Metrics:
        """The categories that have no metrics, since they lack either scores or labels."""
        measured = self._tasks(scores)
        found = {
            "unscored_categories": [name for name in self.shares if name not in scores],
            "unlabelled_categories": [name for name in scores if name not in measured],
        }
        return {key: names for key, names in found.items() if names}

    def word_errors(self, hypotheses: Mapping[str, str], language: str) -> GroupErrors:
        references = optional_table(self.folder / "text")
        errors, words = np.zeros((2, len(self.truth.ids)), np.int64)
        for at, key in enumerate(self.truth.ids):
            if key in references and key in hypotheses:
                counts = utterance_errors(references[key], hypotheses[key], language)
                errors[at], words[at] = counts.errors, counts.words
        return {
            attribute: word_errors_by_group(self.truth, groups, self._speakers, errors, words)
            for attribute, groups in self.groups.items()
        }

    def binary(self, scores: Columns) -> dict[str, tuple[Counts, Floats]]:
        """For curves: each category's labels and scores, on the rows that have both."""
        found = {}
        for name, task in self._tasks(scores).items():
            rows = ~np.isnan(task.shares + task.scores)
            found[name] = task.positive[rows].astype(np.int64), task.scores[rows]
        return found

    def _exclusive(self, scores: Columns) -> dict[str, _Classes]:
        names, found = sorted({*self.shares, *scores}), {}
        for label, places in exclusive_classes(names).items():
            classes = [names[at] for at in places]
            if not (self.shares.keys().isdisjoint(classes) or scores.keys().isdisjoint(classes)):
                found[label] = _Classes(classes, self.shares, scores)
        return found

    def _tasks(self, scores: Columns) -> dict[str, _Task]:
        """A category that is not both labelled and scored is left out."""
        tasks = {
            name: _Task(shares, shares >= MAJORITY, scores[name])
            for name, shares in self.shares.items()
            if ":" not in name and name in scores
        }
        for classes in self._exclusive(scores).values():
            tasks |= classes.against_the_rest()
        return tasks

    def _categories(
        self, scores: Columns, threshold: float, thresholds: Mapping[str, float]
    ) -> dict[str, Metrics]:
        found = {
            name: self._category(task, thresholds.get(name, threshold))
            for name, task in self._tasks(scores).items()
        }
        for label, classes in self._exclusive(scores).items():
            found[f"{label}:" if label in self.shares else label] = classes.measure(self.truth.units)
        return dict(sorted(found.items(), key=lambda item: item[0].split(":")))

    def _category(self, task: _Task, threshold: float) -> Metrics:
        truth, labelled = self.truth.relabelled(task.positive.astype(np.int64)), ~np.isnan(task.shares)
        flagged = task.scores > threshold if task.flagged is None else task.flagged

        def on(rows: Mask, intervals: Intervals) -> Metrics:
            metrics = measure(truth, task.scores, rows, intervals, flagged=flagged)
            metrics["f1"], metrics["intervals"]["f1"] = f1_with_interval(
                truth.labels[rows], flagged[rows], truth.units[rows]
            )
            counts = {"n": metrics.pop("n"), "positive": metrics.pop("toxic")}
            return counts | metrics | {"brier": _brier(task.shares[rows], task.scores[rows])}

        rows = labelled & ~np.isnan(task.scores)
        return on(rows, "all") | {
            "unseen": None if truth.unseen is None else on(rows & truth.unseen, "decisions"),
            "missing": int((labelled & ~rows).sum()),
        }
