"""The one scorer: every metric of a system on a labelled set, for the report and for `detoxy evaluate`."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from detoxy.errors import UserError
from detoxy.evaluation.metrics import THRESHOLD, Counts, Floats, Mask, evaluate
from detoxy.evaluation.resampling import paired, ranking_intervals, rate_intervals

Metrics = dict[str, Any]
# Which metrics get intervals. Those of ranking take far longer than those of decisions.
Intervals = Literal["none", "decisions", "all"]


@dataclass(frozen=True)
class Truth:
    """A labelled set. Scores for it are an array in the order of `ids`, with NaN for a row that has none."""

    ids: list[str]
    labels: Counts
    # Normalised transcripts.
    sentences: list[str] | None = None
    corpora: list[str] | None = None
    # The training set's sentences.
    trained_on: Collection[str] | None = None

    @cached_property
    def units(self) -> Counts:
        """A number for each sentence. Rows with no words have nothing in common, so each has its own."""
        numbers: dict[str | int, int] = {}
        sentences = self.sentences or [""] * len(self.ids)
        return np.array([numbers.setdefault(each or at, len(numbers)) for at, each in enumerate(sentences)])

    @cached_property
    def unseen(self) -> Mask | None:
        if self.sentences is None or self.trained_on is None:
            return None
        return np.array([sentence not in self.trained_on for sentence in self.sentences], bool)

    @cached_property
    def by_corpus(self) -> dict[str, Mask]:
        corpora = np.array(self.corpora or [], object)
        return {name: corpora == name for name in sorted(set(corpora))}

    def relabelled(self, labels: Counts) -> "Truth":
        """The same rows under other labels, with what has been worked out about them."""
        other = replace(self, labels=labels)
        vars(other).update(units=self.units, unseen=self.unseen)
        return other

    def align(self, scores: Mapping[str, float]) -> Floats:
        return np.array([scores.get(key, np.nan) for key in self.ids])

    def check(self, scores: Mapping[str, object], path: Path, whole: bool) -> None:
        """Refuse ids that are not the set's and, with `whole`, scores that leave a row out."""
        known, faults = set(self.ids), []
        if unknown := [key for key in scores if key not in known]:
            faults.append(f"has {_ids(len(unknown), 'unknown')}, such as {unknown[0]!r}")
            if longer := next((key for key in self.ids if key.endswith(f"-{unknown[0]}")), None):
                faults[0] += f" (the labels have {longer!r})"
        if whole and (missing := [key for key in self.ids if key not in scores]):
            faults.append(f"has {_ids(len(missing), 'missing')}, such as {missing[0]!r}")
        if faults:
            raise UserError(f"{path} {' and '.join(faults)}; expected a score for each id of utt2label")


def _ids(count: int, kind: str) -> str:
    return f"{count} {kind} id{'s' * (count != 1)}"


def measure(
    truth: Truth,
    scores: Floats,
    rows: Mask,
    intervals: Intervals = "decisions",
    whole: bool = False,
    flagged: Mask | None = None,
) -> Metrics:
    """The metrics on some rows. Only a `whole` set gets the paper's macro-F1 when it has one class.

    `flagged` has the decisions, where they are not those of the usual threshold.
    """
    labels, values, units = truth.labels[rows], scores[rows], truth.units[rows]
    decisions = values > THRESHOLD if flagged is None else flagged[rows]
    ends = {} if intervals == "none" else rate_intervals(labels, decisions, units, whole)
    if intervals == "all":
        ends |= ranking_intervals(labels, values, units)
    return {
        **evaluate(labels, values, whole, decisions),
        "sentences": len(np.unique(units)) if truth.sentences else None,
        "intervals": ends,
    }


def measure_with_unseen(
    truth: Truth,
    scores: Floats,
    rows: Mask,
    intervals: Intervals = "decisions",
    whole: bool = False,
    flagged: Mask | None = None,
) -> Metrics:
    metrics = measure(truth, scores, rows, intervals, whole, flagged)
    if truth.unseen is None:
        return metrics | {"unseen": None}
    # In a split that keeps sentences apart they are the same rows, and `whole` matters only with one class.
    if truth.unseen[rows].all() and 0 < metrics["toxic"] < metrics["n"]:
        return metrics | {"unseen": deepcopy(metrics)}
    return metrics | {"unseen": measure(truth, scores, rows & truth.unseen, intervals, flagged=flagged)}


def describe(
    truth: Truth, scores: Floats, intervals: Intervals = "all", threshold: float = THRESHOLD
) -> Metrics:
    """The metrics on all rows and on unseen ones and, if all `intervals` are wanted, on each corpus."""
    scored, flagged = ~np.isnan(scores), scores > threshold
    metrics = measure_with_unseen(truth, scores, scored, intervals, True, flagged)
    metrics["missing"] = int((~scored).sum())
    if intervals == "all":
        metrics["by_corpus"] = {
            name: measure_with_unseen(truth, scores, rows & scored, flagged=flagged)
            for name, rows in truth.by_corpus.items()
        }
    return metrics


def compare(truth: Truth, first: Floats, second: Floats, threshold: float = THRESHOLD) -> Metrics:
    """Paired tests on the rows that both scored: on `all`, and on the `unseen`. None if there are none.

    Scores may have a line for each of several seeds, whose mean metric is then compared. A single line
    stands for every seed of the other system.
    """
    first, second = np.broadcast_arrays(first, second)

    def on(rows: Mask) -> Metrics | None:
        one, other = (each[..., rows] > threshold for each in (first, second))
        return paired(truth.labels[rows], one, other, truth.units[rows], seeds=first.ndim == 2)

    both = ~np.isnan(np.atleast_2d(first + second).sum(0))
    test = on(both)
    if truth.unseen is None:
        return {"all": test, "unseen": None}
    return {"all": test, "unseen": deepcopy(test) if truth.unseen[both].all() else on(both & truth.unseen)}
