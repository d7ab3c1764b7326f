"""The one scorer: every figure of a system on a labelled set, for the report and for `detoxy evaluate`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxy.errors import UserError
from detoxy.evaluation.metrics import Counts, Floats, evaluate
from detoxy.evaluation.resampling import paired, ranking_intervals, rate_intervals

Mask = NDArray[np.bool_]
Figures = dict[str, Any]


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

    def align(self, scores: Mapping[str, float]) -> Floats:
        return np.array([scores.get(key, np.nan) for key in self.ids])

    def check(self, scores: Mapping[str, float], path: Path, whole: bool) -> None:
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


def measure(truth: Truth, scores: Floats, rows: Mask, thorough: bool = False, whole: bool = False) -> Figures:
    """The figures on some rows. Only a `whole` set gets the paper's macro-F1 when it has one class."""
    labels, values, units = truth.labels[rows], scores[rows], truth.units[rows]
    intervals = rate_intervals(labels, values, units, whole)
    if thorough:
        intervals |= ranking_intervals(labels, values, units)
    return {
        **evaluate(labels, values, whole),
        "sentences": len(np.unique(units)) if truth.sentences else None,
        "intervals": intervals,
    }


def measure_with_unseen(
    truth: Truth, scores: Floats, rows: Mask, thorough: bool = False, whole: bool = False
) -> Figures:
    unseen = None if truth.unseen is None else measure(truth, scores, rows & truth.unseen, thorough)
    return measure(truth, scores, rows, thorough, whole) | {"unseen": unseen}


def describe(truth: Truth, scores: Floats, thorough: bool = True) -> Figures:
    """All rows and unseen ones. `thorough` adds the corpora, and intervals for the figures of ranking."""
    scored = ~np.isnan(scores)
    figures = measure_with_unseen(truth, scores, scored, thorough, whole=True)
    figures["missing"] = int((~scored).sum())
    if thorough:
        figures["by_corpus"] = {
            name: measure_with_unseen(truth, scores, rows & scored) for name, rows in truth.by_corpus.items()
        }
    return figures


def compare(truth: Truth, first: Floats, second: Floats) -> Figures:
    """Paired tests on the rows that both scored: on `all`, and on the `unseen`. None if there are none."""

    def on(rows: Mask) -> Figures | None:
        return paired(truth.labels[rows], first[rows], second[rows], truth.units[rows])

    both = ~np.isnan(first + second)
    return {"all": on(both), "unseen": None if truth.unseen is None else on(both & truth.unseen)}
