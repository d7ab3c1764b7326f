"""The charts of the page."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detoxy.evaluation.measure import Metrics, Truth
from detoxy.evaluation.metrics import Floats, precision_recall, reliability
from detoxy.report.charts import Axis, Chart, Point, Series, axis, unit_axis
from detoxy.report.contents import SystemRow
from detoxy.report.paper import BEST_LAYER
from detoxy.report.tables import Results, entries, has_seen

_ALL, _UNSEEN = "Test, all rows", "Test, unseen sentences"
_MARKERS = ("dot", "square", "cross")
# Points of a curve that are worth placing: a few for each column of pixels.
_MOST_POINTS = 1500


def _f1(metrics: Metrics | None, at: float, name: str) -> list[Point]:
    """A point at `at` along x, or none if the metric is undefined."""
    if not metrics or (value := metrics["macro_f1"]) is None:
        return []
    ends = metrics["intervals"]["macro_f1"]
    hint = f"{name}: {value:.3f}" + (f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else "")
    return [Point(at, value, ends, hint)]


def _reach(series: Sequence[Series]) -> list[float]:
    return [value for each in series for point in each.points for value in (point.y, *(point.interval or ()))]


def overview(results: Results) -> Chart:
    """Each system's macro-F1 on all rows and on unseen ones, and the paper's."""
    rows, seen = list(entries(results, repeats=False)), has_seen(results)
    whole, unseen, paper, test = [], [], [], results["test_set"]
    for at, (name, _, sets) in enumerate(rows):
        whole += _f1(sets[test], -at + 0.17 * seen, name)
        unseen += _f1(sets[test]["unseen"] if seen else None, -at - 0.17, f"{name}, unseen")
        if theirs := results["paper"].get(name):
            paper.append(Point(-at, theirs["test"], hint=f"{name} in the paper: {theirs['test']:.3f}"))
    series = [
        Series(_ALL, "first", whole, False, "dot"),
        Series(_UNSEEN, "second", unseen, False, "square"),
        Series("The paper", "plain", paper, False, "cross"),
    ]
    return Chart(
        "Macro-F1 of each system on Test, with 95 % intervals. The table above has the figures.",
        axis("Macro-F1", _reach(series), steps=8),
        Axis("", 0.5 - len(rows), 0.5, [(-at, name) for at, (name, _, _) in enumerate(rows)]),
        [replace(each, points=[replace(one, x=one.y, y=one.x) for one in each.points]) for each in series],
        width=860,
        height=52 + 28 * len(rows),
        left=20 + 7 * min(max(len(name) for name, _, _ in rows), 40),
        sideways=True,
    )


def _steps(recall: Floats, precision: Floats) -> list[Point]:
    """The staircase whose area is the average precision."""
    rises = np.flatnonzero(np.diff(recall, prepend=0))
    rises = rises[np.unique(np.linspace(0, len(rises) - 1, _MOST_POINTS).astype(int))]
    starts = [0.0, *recall[rises[:-1]]]
    return [
        Point(x, precision[at]) for at, start in zip(rises, starts, strict=True) for x in (start, recall[at])
    ]


def curves(name: str, truth: Truth, scores: Floats, seen: bool) -> list[Chart]:
    """A system's precision-recall curve, where it has one, and its calibration."""
    scored = ~np.isnan(scores)
    parts = [(_ALL, "first", "dot", scored)]
    if seen and truth.unseen is not None:
        parts.append((_UNSEEN, "second", "square", scored & truth.unseen))
    ranked, calibrated = [], [Series("", "guide", [Point(0, 0), Point(1, 1)])]
    for title, style, marker, rows in parts:
        labels, values = truth.labels[rows], scores[rows]
        if 0 < labels.sum() < len(labels):
            ranked.append(Series(title, style, _steps(*precision_recall(labels, values))))
        points = [
            Point(
                said,
                found,
                None,
                f"{count:,} rows, {found:.0%} toxic",
                radius=2 + 4 * (count / len(labels)) ** 0.5,
            )
            for count, said, found in zip(*reliability(labels, values), strict=True)
        ]
        calibrated.append(Series(title, style, points, marker=marker))
    charts = [
        Chart(f"Precision against recall of {name}", unit_axis("Recall"), unit_axis("Precision"), ranked)
    ]
    return [
        *(charts if ranked else []),
        Chart(f"Calibration of {name}", unit_axis("Mean score"), unit_axis("Toxic share"), calibrated),
    ]


def learning(name: str, history: Mapping[str, Any]) -> list[Chart]:
    def points(key: str) -> list[Point]:
        return [
            Point(each["epoch"], each[key], hint=f"epoch {each['epoch']}: {each[key]:.3f}", radius=2.5)
            for each in history["epochs"]
            if math.isfinite(each[key])
        ]

    few = len(history["epochs"]) <= 20
    epochs = axis("Epoch", (0, len(history["epochs"])), whole=True)
    losses = [
        Series("Train", "plain", points("train_loss"), marker="cross" * few),
        Series("Dev", "first", points("dev_loss"), marker="dot" * few),
    ]
    quality = [Series("Dev", "first", points("dev_macro_f1"), marker="dot" * few)]
    kept = [(history["best_epoch"], "kept")]
    return [
        Chart(f"Loss of {name} by epoch", epochs, axis("Loss", [0, *_reach(losses)], 4), losses, rules=kept),
        Chart(
            f"Macro-F1 of {name} by epoch", epochs, axis("Macro-F1", _reach(quality), 4), quality, rules=kept
        ),
    ]


def against_wer(results: Results, rows: Sequence[SystemRow]) -> Iterator[tuple[str, Chart]]:
    """A line for each text model, from the gold transcripts through each recogniser."""
    recognisers = {row.asr.removeprefix("asr_") for row in rows if row.asr}
    cascades: dict[str, list[tuple[float, str, Metrics]]] = {}
    for row in rows:
        metrics = results["systems"][row.name][results["test_set"]]
        wer = 0.0 if row.system.startswith("gold_") else metrics.get("wer")
        if wer is not None and row.repeats not in results["systems"]:
            sources = [each for each in ("gold", *recognisers) if row.system.startswith(f"{each}_")]
            source = max(sources, key=len, default=row.system.partition("_")[0])
            cascades.setdefault(row.name.removeprefix(f"{source}_"), []).append((wer, source, metrics))
    if not any(source != "gold" for each in cascades.values() for _, source, _ in each):
        return
    panels = {}
    for title in (_ALL, _UNSEEN) if has_seen(results) else (_ALL,):
        panels[title] = [
            Series(
                f"Text model {model}",
                ("first", "second", "third", "plain")[at % 4],
                [
                    replace(point, label=source)
                    for wer, source, metrics in sorted(members, key=lambda member: member[0])
                    for point in _f1(
                        metrics if title == _ALL else metrics["unseen"], wer, f"{source}_{model}"
                    )
                ],
                marker=_MARKERS[at % 3],
            )
            for at, (model, members) in enumerate(cascades.items())
        ]
    errors = axis("Word error rate on Test", [0, *(wer for each in cascades.values() for wer, _, _ in each)])
    quality = axis("Macro-F1", [value for series in panels.values() for value in _reach(series)])
    margin = (errors.high - errors.low) / 30
    errors = replace(errors, low=errors.low - margin)
    for title, series in panels.items():
        yield (
            title,
            Chart(f"Macro-F1 against word error rate: {title}", errors, quality, series, 480, 320, right=40),
        )


def layers(name: str, probe: Metrics, test: str, seen: bool) -> Chart:
    numbers, sets = probe["layers"], probe["sets"]

    def series(
        title: str, style: str, marker: str, metrics: Sequence[Metrics | None], shift: float
    ) -> Series:
        pairs = zip(numbers, metrics, strict=True)
        points = [point for at, each in pairs for point in _f1(each, at + shift, f"{title}, layer {at}")]
        return Series(title, style, points, marker=marker)

    dev = series("Dev", "plain dashed", "cross", sets["dev"], 0)
    lines = [
        replace(dev, points=[replace(point, interval=None) for point in dev.points]),
        series(_ALL, "first", "dot", sets[test], -0.06 * seen),
        series(_UNSEEN, "second", "square", [each["unseen"] if seen else None for each in sets[test]], 0.06),
    ]
    ticks = [(at, str(at)) for at in numbers[:: 1 + len(numbers) // 30]]
    return Chart(
        f"Macro-F1 of a linear probe on each layer of {name}, with 95 % intervals",
        Axis("Layer (0 is the input of the first block)", numbers[0] - 0.5, numbers[-1] + 0.5, ticks),
        axis("Macro-F1", _reach(lines)),
        lines,
        width=860,
        height=340,
        rules=[(BEST_LAYER, "the paper's layer")] * (BEST_LAYER in numbers),
    )
