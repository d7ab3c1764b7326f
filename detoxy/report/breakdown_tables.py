"""The tables of metrics by category and by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from detoxy.evaluation.measure import Metrics
from detoxy.report.findings import leader_of
from detoxy.report.sets import set_title
from detoxy.report.tables import NAMES, Results, entries, metric_cell, starred, system_table, with_means
from detoxy.report.tabular import Cell, Table, TableLine

# A group with fewer shows how its own voices fare, and little more.
FEW_SPEAKERS = 5
RATES = {"false_positive_rate": NAMES["false_positive_rate"], "recall": NAMES["recall"], "wer": "WER"}
_OF_CATEGORY = (
    "f1",
    "macro_f1",
    "precision",
    "recall",
    "false_positive_rate",
    "auc",
    "average_precision",
    "brier",
)


def _count(value: int | None) -> Cell:
    return Cell("" if value is None else f"{value:,}")


def _cell(category: Metrics, key: str, interval: bool = True) -> Cell:
    shown = "macro_f1" if key == "f1" and "accuracy" in category else key
    return starred(metric_cell(category, shown, interval), category)


def _notes(categories: Mapping[str, Metrics]) -> list[str]:
    notes = ["Rows that lack a category are left out of it, and a share of 0.5 or more counts as yes."]
    if any("classes" in each for each in categories.values()):
        notes.append("The F1 of a label of exclusive classes is the mean of its classes' F1.")
    return notes


def category_table(categories: Mapping[str, Metrics], keys: Sequence[str] = _OF_CATEGORY) -> Table:
    """One system's metrics, with a line for each category."""
    lines = [
        TableLine(
            name,
            [
                _count(each["n"]),
                _count(each.get("positive")),
                *(_cell(each, key) for key in keys),
            ],
        )
        for name, each in categories.items()
    ]
    headings = ["Rows", "Positive", *map(NAMES.__getitem__, keys)]
    return Table("Category", headings, lines, _notes(categories)).without_empty_columns()


def confusion_table(metrics: Metrics) -> Table:
    """Of a label of exclusive classes."""
    lines = [
        TableLine(
            name,
            [
                replace(_count(count), tint=(1 if given == true else -1) * count / max(sum(counts), 1))
                for given, count in enumerate(counts)
            ],
        )
        for true, (name, counts) in enumerate(zip(metrics["classes"], metrics["confusion"], strict=True))
    ]
    notes = ["A column is the class that the system finds likeliest."]
    if metrics["n"]:
        notes.append(
            f"Macro-F1 over the classes is {metrics['macro_f1']:.3f}, and accuracy {metrics['accuracy']:.3f}."
        )
    if metrics["tied"]:
        notes.append(f"Rows whose votes are tied between classes are left out: {metrics['tied']:,}.")
    if metrics["undecided"]:
        notes.append(f"Rows on which every class scores 0 count as missed: {metrics['undecided']:,}.")
    return Table("True class", metrics["classes"], lines, notes)


def group_table(attribute: str, groups: Mapping[str, Metrics]) -> Table:
    """One system's rates, with a line for each group."""
    counts = {"n": "Rows", "toxic": "Toxic", "speakers": "Speakers"}
    lines = [
        TableLine(
            name,
            [
                *(_count(each[key] if each["n"] or key == "n" else None) for key in counts),
                *(metric_cell(each, key) for key in RATES),
            ],
        )
        for name, each in groups.items()
    ]
    notes = ["The 95 % intervals allow for rows that share a sentence or a speaker."]
    if few := [name for name, each in groups.items() if 0 < (each["speakers"] or 0) < FEW_SPEAKERS]:
        which = "Every group has" if len(few) == len(groups) else f"{', '.join(few)}:"
        notes.append(f"{which} fewer than {FEW_SPEAKERS} speakers, so the rates hold for these voices alone.")
    return Table(attribute, [*counts.values(), *RATES.values()], lines, notes).without_empty_columns()


def own_tables(metrics: Metrics, keys: Sequence[str] = _OF_CATEGORY) -> Iterator[tuple[str, Table]]:
    """One system's tables of categories on a set, each after what it shows."""
    if categories := metrics.get("categories"):
        yield "each category", category_table(categories, keys)
        yield from (
            (f"confusion of {name}", confusion_table(each))
            for name, each in categories.items()
            if "classes" in each
        )


def _test_sets(results: Results, key: str) -> dict[str, Metrics]:
    """The categories or attributes of each test set that has any, Test first. `majority` has them all."""
    sets = results["references"]["majority"]
    names = dict.fromkeys(name for name in (results["test_set"], *sets) if name != "dev")
    return {name: sets[name][key] for name in names if key in sets[name]}


def by_category(results: Results, name: str, key: str, narrow: bool = False) -> Table:
    """One metric of each system on a set, with a column for each category.

    With `narrow` there are no intervals, and exclusive classes have only the column of their label.
    """
    labelled = results["references"]["majority"][name].get("categories", {})
    labelled = {
        each: metrics for each, metrics in labelled.items() if not (narrow and each.partition(":")[2])
    }

    def cells(sets: Mapping[str, Metrics]) -> list[Cell]:
        found = (sets[name].get("categories", {}).get(each, {}) for each in labelled)
        return [_cell(each, key, not narrow) for each in found]

    rows = list(with_means(results))
    notes = _notes(labelled)
    others = [each.name for each in rows if "categories" not in each.sets[name] and each.kind != "references"]
    if others:
        notes.append(f"These systems score none of the categories: {', '.join(others)}.")
    shown = [each for each in rows if "categories" in each.sets[name]]
    table = system_table([(each, key) for each in labelled], shown, cells, notes)
    counts = [
        TableLine(title, [_count(labelled[each].get(count)) for each in table.headings], "counts")
        for title, count in (("rows", "n"), ("positive rows", "positive"))
    ]
    return replace(table, lines=[*counts, *table.lines])


def category_tables(results: Results) -> dict[str, Table]:
    """All systems side by side on each test set, and then each system on Test."""
    named = {
        f"{NAMES[key]} on {set_title(name)}": by_category(results, name, key)
        for name in _test_sets(results, "categories")
        for key in ("f1", "macro_f1", "average_precision", "auc")
    }
    test = results["test_set"]
    for entry in entries(results, repeats=False):
        if entry.kind != "references":
            named |= {
                f"{entry.name} on {set_title(test)}: {title}": table
                for title, table in own_tables(entry.sets[test])
            }
    return {title: table for title, table in named.items() if table.headings}


def _by_group(results: Results, name: str, attribute: str, key: str) -> Table:
    """One rate of each system on a set, with a column for each group."""
    sizes, lines = results["references"]["majority"][name]["by_group"][attribute], []
    for entry in entries(results, repeats=False):
        groups = entry.sets[name]["by_group"][attribute]
        cells = [
            starred(metric_cell(each, key), {"missing": sizes[group]["n"] - each["n"]})
            for group, each in groups.items()
        ]
        if any(cell.text for cell in cells):
            lines.append(entry.line(cells))
    counts = [
        TableLine(title, [_count(each[count]) for each in sizes.values()], "counts")
        for title, count in (("rows", "n"), ("toxic rows", "toxic"))
    ]
    return Table("System", list(sizes) if lines else [], [*counts, *lines] if lines else [])


def group_tables(results: Results) -> dict[str, dict[str, Table]]:
    """For each attribute of each test set: the system that is best on dev, and then every system."""
    if not (leader := leader_of(results)):
        return {}
    title = results["descriptions"][leader]["title"]
    best = f"{leader}, the best on dev" + f" ({title})" * (title != leader)
    return {
        f"By {attribute} on {set_title(name)}": {
            best: group_table(attribute, groups),
            **{
                f"{rate} of every system": _by_group(results, name, attribute, key)
                for key, rate in RATES.items()
            },
        }
        for name in _test_sets(results, "by_group")
        for attribute, groups in results["systems"][leader][name]["by_group"].items()
    }
