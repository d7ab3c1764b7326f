"""The labels and scores of a work folder, each read once."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from detoxy.datadir.categories import LABELS, SCORES, read_categories
from detoxy.evaluation.measure import Truth
from detoxy.evaluation.metrics import Floats
from detoxy.evaluation.references import fit_references
from detoxy.evaluation.scores import read_scores, write_scores
from detoxy.files import read_json, write_json
from detoxy.report.breakdown import Breakdown, Columns, as_columns
from detoxy.report.contents import Contents, probed
from detoxy.report.paper import PAPER
from detoxy.report.sets import read_truth
from detoxy.versions import check_format
from detoxy.workdir import Layout

PROBE_FORMAT = 1
# The experiment that holds the reference rows, a folder for each.
_REFERENCES = "references"
# Raise it when the reference rows or the normaliser change, and they are fitted again.
_REFERENCES_FORMAT = 2

# By set.
Scores = dict[str, Floats]


class Benchmark:
    def __init__(self, contents: Contents, workdir: Path) -> None:
        # The rows' names have their tags already.
        self.contents, self.layout, self.test = contents, Layout(workdir), contents.test
        self.train = read_truth(self.layout.text("train"), language=contents.language)
        trained_on = set(self.train.sentences) if self.train.sentences else None
        self.sets: dict[str, Truth] = {
            name: read_truth(self.layout.text(name), trained_on, contents.language) for name in contents.sets
        }
        order = {system: position for position, system in enumerate(PAPER)}
        self.rows = sorted(
            contents.rows,
            key=lambda row: (
                order.get(row.system, len(order)),
                row.repeats or row.name,
                len(row.name),
                row.name,
            ),
        )

    def _read(self, experiment: str, sets: Iterable[str], file: str = "scores") -> Scores:
        aligned = {}
        for name in sets:
            path = self.layout.scores(experiment, name).with_name(file)
            truth, scores = self.sets[name], read_scores(path)
            truth.check(scores, path, whole=False)
            aligned[name] = truth.align(scores)
        return aligned

    @cached_property
    def systems(self) -> dict[str, Scores]:
        return {row.name: self._read(row.name, self.sets) for row in self.rows}

    @cached_property
    def references(self) -> dict[str, Scores]:
        """They are kept in exp/references: every run prints the table, and a user can test against them."""
        record, digest = self.layout.fitted(_REFERENCES), hashlib.sha256()
        digest.update(" ".join([self.contents.language, *self.sets]).encode())
        for name in ("train", *self.sets):
            for path in (self.layout.text(name) / "utt2label", self.layout.text(name) / "text"):
                digest.update(hashlib.sha256(path.read_bytes() if path.exists() else b"").digest())
        stamp = {"format": _REFERENCES_FORMAT, "data": digest.hexdigest()}
        if not record.exists() or read_json(record)["from"] != stamp:
            transcribed = all(truth.sentences for truth in self.sets.values())
            scorers = fit_references(self.train if transcribed else Truth(self.train.ids, self.train.labels))
            # File by file, since a user may keep scores of their own beside these.
            record.unlink(missing_ok=True)
            for reference, score in scorers.items():
                for name, truth in self.sets.items():
                    write_scores(
                        self.layout.scores(f"{_REFERENCES}/{reference}", name), truth.ids, score(truth)
                    )
            write_json(record, {"from": stamp, "rows": list(scorers)})
        return {name: self._read(f"{_REFERENCES}/{name}", self.sets) for name in read_json(record)["rows"]}

    @cached_property
    def breakdowns(self) -> dict[str, Breakdown]:
        return {name: Breakdown(self.layout.text(name), truth) for name, truth in self.sets.items()}

    def categories(self, row: str, name: str) -> Columns:
        """A system's scores on a set for its categories. They are not read for a set that has none."""
        if not self.breakdowns[name].shares:
            return {}
        return as_columns(
            self.sets[name].ids, read_categories(self.layout.scores(row, name).with_name(SCORES))
        )

    def commonest(self, name: str) -> Columns:
        """The reference `majority` for categories: each one's mean in train, or 0 if train lacks it."""
        rows, labelled = len(self.sets[name].ids), self.breakdowns[name].shares
        return {
            each: np.full(rows, mean) for each, mean in (dict.fromkeys(labelled, 0.0) | self._means).items()
        }

    @cached_property
    def _means(self) -> dict[str, float]:
        shares = as_columns(self.train.ids, read_categories(self.layout.text("train") / LABELS))
        return {name: float(np.nanmean(values)) for name, values in shares.items()}

    def probe(self, name: str) -> dict[int, Scores]:
        record = read_json(path := self.layout.probed_layers(name))
        check_format(record["format"], PROBE_FORMAT, path)
        return {
            layer: self._read(name, probed(self.contents.sets), f"scores.{layer}")
            for layer in record["layers"]
        }
