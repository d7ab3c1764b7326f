"""How systems stand against a baseline on degraded audio, and on trigger words at its recall."""

from collections.abc import Mapping, Sequence

import numpy as np

from detoxy.datadir.copies import CONDITIONS, KINDS, by_kind
from detoxy.evaluation.measure import Metrics, Truth, measure, measure_with_unseen
from detoxy.evaluation.metrics import THRESHOLD, Floats
from detoxy.evaluation.resampling import paired
from detoxy.evaluation.scores import read_scores
from detoxy.report.benchmark import Benchmark
from detoxy.report.findings import evidence
from detoxy.report.tables import metric_cell, number, unseen_part
from detoxy.report.tabular import Cell, Table, TableLine

CLEAN = "clean"
_TITLES = {
    CLEAN: "As it is",
    "speed": "10 % faster",
    "noise": "Pink noise at 10 dB",
    "reverb": "Reverberation of 0.5 s",
    "telephone": "Telephone band",
    "codec": "Opus at 8 kb/s",
    "telephone_noise": "Telephone and noise",
}


def robustness(benchmark: Benchmark) -> Metrics | None:
    if not (names := benchmark.contents.stressed):
        return None
    return {
        "systems": names,
        "conditions": _conditions(benchmark, names),
        "triggers": _at_equal_recall(benchmark, names),
    }


def _conditions(benchmark: Benchmark, names: Sequence[str]) -> Metrics:
    truth, scores = benchmark.sets[benchmark.test], {}
    for name in names:
        kinds = by_kind(read_scores(benchmark.layout.scores(name, CONDITIONS)))
        scores[name] = {CLEAN: benchmark.systems[name][benchmark.test]} | {
            kind: truth.align(kinds[kind]) for kind in KINDS
        }
    rows = ~np.isnan(sum(values for each in scores.values() for values in each.values()))

    def loss(name: str, kind: str) -> Metrics | None:
        ours, theirs = (
            np.stack([scores[each][CLEAN], scores[each][kind]])[:, rows] for each in (name, names[0])
        )
        return paired(truth.labels[rows], ours, theirs, truth.units[rows])

    return {
        kind: {
            "systems": {name: measure_with_unseen(truth, scores[name][kind], rows) for name in names},
            "losses": {name: loss(name, kind) for name in names[1:] if kind != CLEAN},
        }
        for kind in (CLEAN, *KINDS)
    }


def threshold_for(toxic: Floats, caught: int) -> float:
    """The highest threshold that `caught` of the toxic rows' scores reach."""
    return float(np.sort(toxic)[-caught])


def _at_equal_recall(benchmark: Benchmark, names: Sequence[str]) -> Metrics | None:
    """False positives on Test-T's unseen rows, when each system has the recall on Test that the first has."""
    trigger: Truth | None = benchmark.sets.get("test_trigger")
    if trigger is None or trigger.unseen is None:
        return None
    test, scores = benchmark.sets[benchmark.test], {name: benchmark.systems[name] for name in names}
    toxic = (test.labels == 1) & ~np.isnan(sum(each[benchmark.test] for each in scores.values()))
    rows = trigger.unseen & (trigger.labels == 0)
    rows &= ~np.isnan(sum(each["test_trigger"] for each in scores.values()))
    if not (caught := int((scores[names[0]][benchmark.test][toxic] > THRESHOLD).sum())) or not rows.any():
        return None
    limits = {name: threshold_for(each[benchmark.test][toxic], caught) for name, each in scores.items()}
    flags = {name: (each["test_trigger"] >= limits[name]).astype(float) for name, each in scores.items()}
    on_test = {
        name: measure_with_unseen(test, (each[benchmark.test] >= limits[name]).astype(float), toxic)
        for name, each in scores.items()
    }
    return {
        "recall": caught / int(toxic.sum()),
        "systems": {
            name: measure(trigger, flags[name], rows) | {"threshold": limits[name], "test": on_test[name]}
            for name in names
        },
        "differences": {
            name: paired(trigger.labels[rows], flags[name][rows], flags[names[0]][rows], trigger.units[rows])
            for name in names[1:]
        },
    }


def _test(test: Metrics | None) -> Cell:
    return Cell(evidence(test)) if test else Cell()


def _conditions_table(names: Sequence[str], conditions: Mapping[str, Metrics]) -> Table:
    def cells(kind: str, name: str) -> list[Cell]:
        clean, now = (conditions[each]["systems"][name] for each in (CLEAN, kind))
        lost = None if kind == CLEAN or now["macro_f1"] is None else clean["macro_f1"] - now["macro_f1"]
        return [
            metric_cell(now, "macro_f1"),
            metric_cell(unseen_part(now), "macro_f1", interval=False),
            Cell(number(lost)),
            _test(conditions[kind]["losses"].get(name)),
        ]

    headings = [text for name in names for text in (name, "Unseen", "Lost", f"Lost, less {names[0]}'s")]
    lines = [
        TableLine(_TITLES[kind], [cell for name in names for cell in cells(kind, name)])
        for kind in conditions
    ]
    sample = conditions[CLEAN]["systems"][names[0]]
    notes = [f"Macro-F1 on the same {sample['n']:,} rows of Test. The conditions are simulated."]
    if unseen := unseen_part(sample):
        notes.append(f"Unseen is on the {unseen['n']:,} whose sentence is not in train; Lost is on them all.")
    return Table("Audio", headings, lines, notes).without_empty_columns()


def _triggers_table(names: Sequence[str], triggers: Metrics) -> Table:
    lines = [
        TableLine(
            name,
            [
                Cell(number(metrics["threshold"])),
                metric_cell(metrics["test"], "recall", interval=False),
                metric_cell(unseen_part(metrics["test"]), "recall", interval=False),
                metric_cell(metrics, "false_positive_rate"),
                _test(triggers["differences"].get(name)),
            ],
        )
        for name, metrics in triggers["systems"].items()
    ]
    notes = [
        f"On the {triggers['systems'][names[0]]['n']:,} rows of Test-T whose sentence is not in train.",
        f"Each threshold is the highest that gives at least {names[0]}'s recall on Test. "
        "It serves this comparison only, and the intervals take it as fixed.",
    ]
    if unseen_part(triggers["systems"][names[0]]["test"]):
        notes.append(
            "Memorising train's sentences raises a threshold, so read the recall on unseen ones too."
        )
    headings = ["Threshold", "Recall on Test", "Unseen", "False-positive rate", f"Less {names[0]}'s"]
    return Table("System", headings, lines, notes).without_empty_columns()


def tables(found: Metrics | None) -> dict[str, Table]:
    if not found:
        return {}
    named = {"Degraded audio": _conditions_table(found["systems"], found["conditions"])}
    if found["triggers"]:
        named["Trigger words, at equal recall"] = _triggers_table(found["systems"], found["triggers"])
    return named
