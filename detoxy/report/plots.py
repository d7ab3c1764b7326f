"""The plots of a report."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from detoxy.evaluation.measure import Metrics
from detoxy.evaluation.metrics import Counts, Floats, precision_recall, reliability
from detoxy.report.benchmark import Benchmark
from detoxy.report.breakdown_tables import RATES
from detoxy.report.charts import (
    COLOURS,
    LINE_HEIGHT,
    LINE_SPACING,
    MARKERS,
    Plot,
    finished,
    line_style,
    new_axes,
    wrapped,
)
from detoxy.report.findings import leader_in_categories, leader_of, ranked_on_dev
from detoxy.report.paper import BEST_LAYER
from detoxy.report.provenance import histories
from detoxy.report.tables import Results, SystemEntry, entries, has_seen, part_of

# More curves than this in one plot cannot be followed.
MOST_CURVES = 7
_ALL, _UNSEEN = "Test, all rows", "Test, unseen sentences"
_FIRST, _SECOND = {"color": COLOURS["first"], "marker": "o"}, {"color": COLOURS["second"], "marker": "s"}
_PLAIN = {"color": COLOURS["soft"], "marker": "x"}
_GUIDE: dict[str, Any] = {"color": COLOURS["soft"], "linewidth": 0.6, "linestyle": (0, (2, 3))}

Legend = list[tuple[Artist, str]]


def all_plots(benchmark: Benchmark, results: Results) -> Iterator[Plot]:
    """Call it inside `charts.styled`."""
    yield overview(results)
    for unseen in (False, True) if has_seen(results) else (False,):
        yield from curves(benchmark, results, unseen)
        yield from against_wer(benchmark, results, unseen)
    yield from categories(benchmark, results)
    yield from groups(results)
    yield from learning(benchmark, results)
    yield from (layers(name, results) for name in results["probes"])


def _points(
    axes: Axes,
    places: Sequence[float] | Floats,
    metrics: Sequence[Metrics | None],
    style: Mapping[str, Any],
    key: str = "macro_f1",
    sideways: bool = False,
) -> Line2D | None:
    """A metric at each place where it is defined, with its interval."""
    found = [
        (place, each)
        for place, each in zip(places, metrics, strict=True)
        if each and each.get(key) is not None
    ]
    if not found:
        return None
    if spans := [(place, *ends) for place, each in found if (ends := each.get("intervals", {}).get(key))]:
        at, low, high = np.array(spans).T
        (axes.hlines if sideways else axes.vlines)(at, low, high, style["color"], linewidth=0.8, alpha=0.7)
    points = [[place for place, _ in found], [each[key] for _, each in found]]
    return axes.plot(*points[:: -1 if sideways else 1], **{"linestyle": "none", **style})[0]


def _named_rows(x: str, names: Sequence[str], marks: int, width: int) -> Axes:
    """Axes with a band for each name, from the top down, that is high enough for it and for its marks."""
    labels = [wrapped(name, width) for name in names]
    pitch = max(
        0.07 + LINE_HEIGHT * 0.85 * max(1 + label.count("\n") for label in labels), 0.06 + 0.07 * marks
    )
    (axes,) = new_axes(0.45 + pitch * len(names), x, "")
    axes.set_yticks(range(len(names)), labels, linespacing=LINE_SPACING)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=5)
    axes.hlines(
        np.arange(len(names) - 1) + 0.5,
        0,
        1,
        COLOURS["rule"],
        linewidth=0.5,
        transform=axes.get_yaxis_transform(),
    )
    return axes


def _legend(handles: Mapping[str, Line2D | None]) -> Legend:
    return [(handle, label) for label, handle in handles.items() if handle]


def overview(results: Results) -> Plot:
    rows, seen = entries(results, repeats=False), has_seen(results)
    axes, places = (
        _named_rows("Macro-F1", [each.title for each in rows], 1 + seen, 36),
        np.arange(len(rows), dtype=float),
    )
    tests = [each.sets[results["test_set"]] for each in rows]
    handles = {
        _ALL: _points(axes, places - 0.17 * seen, tests, _FIRST, sideways=True),
        _UNSEEN: _points(
            axes, places + 0.17, [each["unseen"] if seen else None for each in tests], _SECOND, sideways=True
        ),
        "The paper": _points(
            axes, places, [results["paper"].get(each.name) for each in rows], _PLAIN, "test", True
        ),
    }
    caption = "Macro-F1 of each system on Test, with 95 % intervals"
    return Plot("macro_f1", "results", caption, finished(axes, _legend(handles)))


def chosen(results: Results, named: Sequence[str]) -> list[SystemEntry]:
    """The systems that are named, with their tagged runs, or else the best on dev, with one of each kind."""
    rows = entries(results, repeats=False)
    if found := [each for each in rows if each.name in named]:
        return found
    ranked = ranked_on_dev(results)
    firsts = {results["descriptions"][name]["kind"]: name for name in reversed(ranked)}
    best = list(dict.fromkeys([*firsts.values(), *ranked, "tfidf"]))[:MOST_CURVES]
    return [each for each in rows if each.name in best]


def _unit_axes(x: str, y: str) -> Axes:
    (axes,) = new_axes(2.6, x, y)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _precision_recall(
    name: str, section: str, caption: str, scored: Sequence[tuple[str, Metrics, Counts, Floats]]
) -> Iterator[Plot]:
    """A staircase for each title, whose area is its average precision. There is none with one class."""
    if not (scored := [each for each in scored if each[1]["average_precision"] is not None]):
        return
    axes, legend = _unit_axes("Recall", "Precision"), Legend()
    for at, (title, metrics, labels, scores) in enumerate(scored):
        recall, precision = precision_recall(labels, scores)
        rises = np.flatnonzero(np.diff(recall, prepend=0))
        (line,) = axes.step([0, *recall[rises]], precision[[rises[0], *rises]], **line_style(at))
        legend.append((line, f"{title} (AP\xa0{metrics['average_precision']:.2f})"))
    yield Plot(name, section, caption, finished(axes, legend))


def curves(benchmark: Benchmark, results: Results, unseen: bool) -> Iterator[Plot]:
    """The chosen systems' precision against recall in one plot, and their calibration in another."""
    truth, scored, contents = benchmark.sets[benchmark.test], [], benchmark.contents
    named = [*contents.plotted, *(row.name for row in benchmark.rows if row.system in contents.plotted)]
    for entry in chosen(results, named):
        scores = (benchmark.references if entry.kind == "references" else benchmark.systems)[entry.name][
            benchmark.test
        ]
        rows = ~np.isnan(scores) & (truth.unseen if unseen and truth.unseen is not None else True)
        if (metrics := part_of(entry.sets[benchmark.test], unseen)) and rows.any():
            scored.append((entry.title, metrics, truth.labels[rows], scores[rows]))
    part, suffix = (_UNSEEN, "_unseen") if unseen else (_ALL, "")
    yield from _precision_recall(
        f"precision_recall{suffix}", "curves", f"Precision against recall: {part}", scored
    )
    if not scored:
        return
    axes, legend = _unit_axes("Mean score", "Toxic share"), Legend()
    axes.plot([0, 1], [0, 1], **_GUIDE)
    for at, (title, metrics, labels, scores) in enumerate(scored):
        (counts, means, shares), style, marker = (
            reliability(labels, scores),
            line_style(at),
            MARKERS[at % len(MARKERS)],
        )
        axes.plot(means, shares, linewidth=0.8, **style)
        axes.scatter(
            means, shares, 4 + 40 * counts / len(labels), style["color"], marker=marker, linewidths=0
        )
        legend.append(
            (Line2D([], [], marker=marker, **style), f"{title} (error\xa0{metrics['calibration_error']:.2f})")
        )
    yield Plot(f"calibration{suffix}", "curves", f"Calibration: {part}", finished(axes, legend))


def categories(benchmark: Benchmark, results: Results) -> Iterator[Plot]:
    """Precision against recall for each category, of the best system on dev that scores any."""
    test, systems = benchmark.test, results["systems"]
    if not (name := leader_in_categories(results)):
        return
    labelled = benchmark.breakdowns[test].binary(benchmark.categories(name, test))
    scored = [(each, systems[name][test]["categories"][each], *pair) for each, pair in labelled.items()]
    caption = f"Precision against recall on Test for each category: {results['descriptions'][name]['title']}"
    for at in range(0, len(scored), MOST_CURVES):
        yield from _precision_recall(
            _numbered("categories", at), "categories", caption, scored[at : at + MOST_CURVES]
        )


def _numbered(name: str, start: int) -> str:
    return f"{name}_{1 + start // MOST_CURVES}" if start else name


def groups(results: Results) -> Iterator[Plot]:
    """For each attribute, the rates by group of the system that is best on dev."""
    if not (leader := leader_of(results)):
        return
    styles = (_SECOND, _FIRST, {"color": COLOURS["third"], "marker": "^"})
    for attribute, found in results["systems"][leader][results["test_set"]].get("by_group", {}).items():
        rates = {
            key: style
            for key, style in zip(RATES, styles, strict=True)
            if any(each.get(key) is not None for each in found.values())
        }
        names = [f"{name} (n\xa0=\xa0{each['n']:,})" for name, each in found.items()]
        axes, handles = _named_rows("Rate on Test", names, len(rates), 26), {}
        for at, (key, style) in enumerate(rates.items()):
            places = [row + 0.25 * (at - (len(rates) - 1) / 2) for row in range(len(found))]
            handles[RATES[key]] = _points(axes, places, list(found.values()), style, key, sideways=True)
        caption = f"Rates by {attribute}, with 95 % intervals: {results['descriptions'][leader]['title']}"
        yield Plot(f"by_{attribute}", "groups", caption, finished(axes, _legend(handles)))


def _learning(titled: Sequence[tuple[str, Mapping[str, Any]]]) -> Figure:
    (loss, quality), legend = new_axes(3.2, "Epoch", "Loss", "Macro-F1 on dev"), Legend()
    for at, (title, history) in enumerate(titled):
        keys = ("epoch", "train_loss", "dev_loss", "dev_macro_f1")
        epochs, train, dev, f1 = ([each[key] for each in history["epochs"]] for key in keys)
        kept = [epoch == history["best_epoch"] for epoch in epochs]
        style = {"color": line_style(at)["color"], "marker": MARKERS[at], "markevery": kept}
        loss.plot(epochs, train, color=style["color"], linestyle=_GUIDE["linestyle"])
        loss.plot(epochs, dev, **style)
        legend.append((quality.plot(epochs, f1, **style)[0], title))
    quality.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if any(len(history["epochs"]) > 20 for _, history in titled):
        # A linear layer may take a hundred epochs, beside a large model's three.
        quality.set_xscale("log")
        quality.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        quality.xaxis.set_major_formatter("{x:g}")
    return finished(loss, [*legend, (Line2D([], [], **_GUIDE), "Loss on train; a solid line is on dev")])


def learning(benchmark: Benchmark, results: Results) -> Iterator[Plot]:
    """Each classifier's loss and macro-F1 by epoch. The first row that uses it gives it a name."""
    found, titles = histories(benchmark), dict[str, str]()
    for row in benchmark.rows:
        if row.trained in found:
            title = results["descriptions"][row.name]["title"] if row.kind == "end_to_end" else row.text_model
            titles.setdefault(row.trained, title)
    titled = [(title, found[name]) for name, title in titles.items()]
    caption = "Loss and macro-F1 by epoch. A mark is on the epoch that was kept"
    for at in range(0, len(titled), MOST_CURVES):
        yield Plot(_numbered("learning", at), "learning", caption, _learning(titled[at : at + MOST_CURVES]))


def against_wer(benchmark: Benchmark, results: Results, unseen: bool) -> Iterator[Plot]:
    """A line for each text model, from the reference transcript through each recogniser.

    A mark's shape names its recogniser, since labels on points that lie close together would overprint.
    """
    points = []
    for row in (row for row in benchmark.rows if not row.fused):
        metrics = results["systems"][row.name][benchmark.test]
        wer, part = 0.0 if row.kind == "gold" else metrics.get("wer"), part_of(metrics, unseen)
        if (
            wer is not None
            and part
            and part["macro_f1"] is not None
            and row.repeats not in results["systems"]
        ):
            points.append((wer, part, row))
    if not any(row.asr for _, _, row in points):
        return
    points.sort(key=lambda point: point[0])
    markers = dict(zip(dict.fromkeys(row.source for _, _, row in points), cycle(MARKERS)))
    (axes,), handles = new_axes(2.3, "Word error rate on Test", "Macro-F1"), {}
    for at, model in enumerate(dict.fromkeys(row.text_model for _, _, row in points)):
        own, style = [point for point in points if point[2].text_model == model], line_style(at)
        handles[model] = _points(axes, [wer for wer, _, _ in own], [part for _, part, _ in own], style)
        for wer, part, row in own:
            axes.plot(wer, part["macro_f1"], markers[row.source], color=style["color"], markersize=4.5)
    for source, marker in markers.items():
        handles[source] = Line2D([], [], color=COLOURS["soft"], marker=marker, linestyle="none")
    caption = f"Macro-F1 against word error rate: {_UNSEEN if unseen else _ALL}"
    yield Plot("f1_against_wer" + "_unseen" * unseen, "wer", caption, finished(axes, _legend(handles)))


def layers(name: str, results: Results) -> Plot:
    probe, seen = results["probes"][name], has_seen(results)
    numbers, test = np.array(probe["layers"], float), probe["sets"][results["test_set"]]
    (axes,) = new_axes(2.2, "Layer (0 is the input of the first block)", "Macro-F1")
    dev = [{"macro_f1": each["macro_f1"]} for each in probe["sets"]["dev"]]
    handles = {
        _ALL: _points(axes, numbers - 0.08 * seen, test, _FIRST | {"linestyle": "-"}),
        _UNSEEN: _points(
            axes,
            numbers + 0.08,
            [each["unseen"] if seen else None for each in test],
            _SECOND | {"linestyle": "--"},
        ),
        "Dev": _points(axes, numbers, dev, _PLAIN | {"linestyle": ":"}),
        "The paper's layer": axes.axvline(BEST_LAYER, **_GUIDE) if BEST_LAYER in numbers else None,
    }
    axes.xaxis.set_major_locator(MaxNLocator(13, integer=True))
    caption = f"Macro-F1 of a linear probe on each layer of {name}, with 95 % intervals"
    return Plot(f"probe_{name}", "layers", caption, finished(axes, _legend(handles)))
