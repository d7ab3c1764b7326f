"""Choosing among systems, and among the values of --sweep. Only dev is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from detoxy.datadir.directory import read_labels
from detoxy.evaluation.metrics import THRESHOLD, auc, macro_f1
from detoxy.evaluation.scores import read_scores
from detoxy.recipe.context import Context
from detoxy.recipe.run import Progress
from detoxy.workdir import Layout
from local.shared.systems import PlannedSystem, cascades, end_to_end_systems, fusions


def all_systems(context: Context) -> Iterator[PlannedSystem[Any]]:
    yield from cascades(context)
    yield from end_to_end_systems(context)
    yield from fusions(context)


def merit_on_dev(row: str, layout: Layout) -> tuple[float, float]:
    """What systems are chosen by: macro-F1, and among equals AUC. `row` is a folder under exp/."""
    labels, scores = read_labels(layout.text("dev")), read_scores(Layout(layout.root).scores(row, "dev"))
    truth, values = [labels[key] for key in scores], list(scores.values())
    return macro_f1(truth, [value > THRESHOLD for value in values]), auc(truth, values) or 0.0


@dataclass(frozen=True)
class SweptSystem:
    # For each value, the system as each seed trains it. The profile's own value comes first.
    runs: dict[str, list[PlannedSystem[Any]]]
    layout: Layout
    finished: bool

    def merits(self, value: str) -> list[tuple[float, float]]:
        return [merit_on_dev(each.row.name, self.layout) for each in self.runs[value]]

    def best(self) -> str:
        """The value with the best mean over the seeds. Among equals, the first."""
        return max(
            self.runs, key=lambda value: [fmean(each) for each in zip(*self.merits(value), strict=True)]
        )


def swept_systems(progress: Progress) -> dict[str, SweptSystem]:
    """The chosen systems that --sweep changes."""
    runs: dict[str, dict[str, list[PlannedSystem[Any]]]] = {}
    for value, context in progress.plan.variants.items():
        for system in all_systems(context):
            if context is progress.context or system.experiment in context.layout.tagged:
                runs.setdefault(system.row.system, {}).setdefault(value, []).append(system)
    chosen, swept = {step.name for step in progress.chosen}, {}
    for name, values in runs.items():
        steps = {f"score_{each.row.name}" for seeds in values.values() for each in seeds}
        if len(values) > 1 and steps <= chosen:
            swept[name] = SweptSystem(values, progress.context.layout, steps.isdisjoint(progress.reasons))
    return swept


def best_of_sweep(progress: Progress) -> dict[str, PlannedSystem[Any]]:
    """What takes the place of each system whose sweep is finished: the first seed of its best value."""
    return {
        name: each.runs[each.best()][0] for name, each in swept_systems(progress).items() if each.finished
    }
