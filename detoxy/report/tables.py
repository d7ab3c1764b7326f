"""The main table, and what all tables of systems share. They are made from the contents of results.json."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from detoxy.evaluation.measure import Metrics
from detoxy.evaluation.metrics import RECALL_AT
from detoxy.report.contents import REFERENCES
from detoxy.report.sets import TITLES, set_title
from detoxy.report.tabular import KINDS, Cell, Table, TableLine, as_markdown

Results = Mapping[str, Any]

NAMES = {
    "macro_f1": "Macro-F1",
    "false_positive_rate": "False-positive rate",
    "recall": "Recall",
    "precision": "Precision",
    "auc": "AUC",
    "average_precision": "Average precision",
    **{key: f"Recall at {percent} % FPR" for percent, key in RECALL_AT.items()},
    "calibration_error": "Calibration error",
    "brier": "Brier score",
    "f1": "F1",
}
# The metrics of which less is better.
_ERRORS = ("false_positive_rate", "calibration_error", "brier", "wer")
_PAPER_SETS = ("dev", "test", "test_trigger")
# In points of per cent, between the toxic shares of all rows and of unseen ones.
_NOTABLE_SHIFT = 3


def number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def metric_cell(metrics: Metrics | None, key: str, interval: bool = True) -> Cell:
    if not metrics or (value := metrics.get(key)) is None:
        return Cell()
    if isinstance(value, dict):
        return Cell(number(value["mean"]), spread=value["sd"] if interval else None)
    return Cell(number(value), metrics["intervals"].get(key) if interval else None)


def starred(cell: Cell, metrics: Metrics) -> Cell:
    """With a star, if the metric lacks some of the rows that it should be on."""
    return replace(cell, short=bool(cell.text and metrics.get("missing")))


@dataclass(frozen=True)
class SystemEntry:
    """A line of a table of systems, before its cells are chosen."""

    name: str
    title: str
    # A key of `KINDS`.
    kind: str
    sets: dict[str, Metrics]
    # Whether it is one of several seeds, which compete for the best of a column through their mean.
    is_seed: bool = False

    def line(self, cells: list[Cell]) -> TableLine:
        return TableLine(self.name, cells, self.kind, self.title if self.title != self.name else "")


def entries(results: Results, repeats: bool = True) -> list[SystemEntry]:
    """The systems, kind by kind, and then the references."""
    places = {name: at for seeds in results["seeds"].values() for at, name in enumerate(seeds["rows"])}
    found = [
        SystemEntry(name, sets=sets, is_seed=name in places, **results["descriptions"][name])
        for name, sets in results["systems"].items()
        if repeats or not places.get(name)
    ]
    found += (
        SystemEntry(name, REFERENCES[name][0], "references", sets)
        for name, sets in results["references"].items()
    )
    return sorted(found, key=lambda entry: list(KINDS).index(entry.kind))


def with_means(results: Results) -> Iterator[SystemEntry]:
    last = {seeds["rows"][-1]: (first, seeds) for first, seeds in results["seeds"].items()}
    for entry in entries(results):
        yield entry
        if entry.is_seed and entry.name in last:
            first, seeds = last[entry.name]
            title, count = results["descriptions"][seeds["rows"][0]]["title"], f", {len(seeds['rows'])} seeds"
            yield SystemEntry(first + count, title + count, entry.kind, seeds["sets"])


def system_table(
    columns: Sequence[tuple[str, str | None]],
    rows: Iterable[SystemEntry],
    cells: Callable[[Mapping[str, Metrics]], list[Cell]],
    notes: Iterable[str] = (),
) -> Table:
    """A line for each system, with the best of each column marked. A column is a heading and its metric."""
    rows = list(rows)
    return _ranked(columns, rows, [cells(entry.sets) for entry in rows], notes)


def _ranked(
    columns: Sequence[tuple[str, str | None]],
    rows: Sequence[SystemEntry],
    cells: list[list[Cell]],
    notes: Iterable[str],
) -> Table:
    for at, (_, key) in enumerate(columns):
        sign = -1 if key in _ERRORS else 1
        merits = {
            row: sign * float(cells[row][at].text)
            for row, entry in enumerate(rows)
            if key and cells[row][at].text and entry.kind != "references" and not entry.is_seed
        }
        speech = {row: merit for row, merit in merits.items() if rows[row].kind != "gold"}
        for rank, among in ((2, speech), (1, merits)):
            # Nothing is the best of one, or of equals.
            for row in among if len(set(among.values())) > 1 else ():
                if among[row] == max(among.values()):
                    cells[row][at] = replace(cells[row][at], rank=rank)
    lines = [entry.line(each) for entry, each in zip(rows, cells, strict=True)]
    return Table("System", [heading for heading, _ in columns], lines, list(notes)).without_empty_columns()


def part_of(metrics: Metrics, unseen: bool) -> Metrics | None:
    return metrics["unseen"] if unseen else metrics


def unseen_part(metrics: Metrics) -> Metrics | None:
    """The metrics on unseen rows, or None where they would only repeat those on all rows."""
    unseen: Metrics | None = metrics["unseen"]
    return unseen if unseen and unseen["n"] < metrics["n"] else None


def has_seen(results: Results, name: str | None = None) -> bool:
    """Whether a set has sentences of train, without which its unseen metrics only repeat the others."""
    name = name or results["test_set"]
    sets = (entry.sets[name] for entry in entries(results) if name in entry.sets)
    return any(map(unseen_part, sets))


def _counted(name: str, metrics: Metrics) -> str:
    return f"{set_title(name)} {metrics['n']} of {metrics['n'] + metrics['missing']}"


def main_table(results: Results, form: Literal["page", "terminal", "paper"] = "page") -> Table:
    """A terminal and a paper are narrow, so there only the two metrics on Test have their intervals."""
    title, narrow = set_title(test := results["test_set"]), form == "terminal"
    # The heading and its narrow form, the set, whether only unseen rows count, and the metric.
    columns = [
        (("Dev", "Dev"), "dev", False, "macro_f1"),
        ((title, title), test, False, "macro_f1"),
        ((f"{title}, unseen",) * 2, test, True, "macro_f1"),
        (("Test-T: F1", "T F1"), "test_trigger", False, "macro_f1"),
        (("Test-T: FPR", "T FPR"), "test_trigger", False, "false_positive_rate"),
        (("Test-T: FPR, unseen", "T unseen"), "test_trigger", True, "false_positive_rate"),
        (("WER", "WER"), test, False, "wer"),
    ]
    columns = [column for column in columns if not column[2] or has_seen(results, column[1])]
    rows, lines, short = list(with_means(results)), [], dict[str, None]()
    for entry in rows:
        cells = []
        for _, name, unseen, key in columns:
            metrics = entry.sets.get(name, {})
            wide = name == test or (form == "page" and (name, key) != ("test_trigger", "macro_f1"))
            cells.append(
                starred(metric_cell(metrics.get("unseen") if unseen else metrics, key, wide), metrics)
            )
            if cells[-1].short:
                short[_counted(name, metrics)] = None
        theirs = results["paper"].get(entry.name, {}) if entry.kind != "references" else {}
        paper = [number(theirs.get(name)) for name in _PAPER_SETS]
        lines.append([*cells, *([Cell(" ".join(paper).strip())] if narrow else map(Cell, paper))])
    quoted = ["Paper: dev test T"] if narrow else [f"Paper: {set_title(name)}" for name in _PAPER_SETS]
    headings = [*((column[0][narrow], column[3]) for column in columns), *((each, None) for each in quoted)]
    return _ranked(headings, rows, lines, _legend(results, list(short), form))


def _legend(results: Results, short: Sequence[str], form: str) -> Iterator[str]:
    sets = results["references"]["majority"]
    test = sets[results["test_set"]]
    unseen = test["unseen"]
    if results["test_set"] != "test":
        yield f"Test stands for {results['test_set']}, here and wherever a metric names no other set."
    units = "sentences" if test["sentences"] else "rows"
    yield f"Dev and Test are macro-F1 by argmax, as in the paper, with 95 % intervals by resampling {units}."
    if not unseen:
        yield "There are no transcripts, so it is not known whether the sentences of Test are in train."
    elif not has_seen(results):
        yield "No sentence of Test is in train."
    else:
        yield f"Unseen rows are those whose sentence is not in train: {unseen['n']} of Test's {test['n']}."
        some, every = (100 * part["toxic"] / max(part["n"], 1) for part in (unseen, test))
        if unseen["n"] and abs(some - every) >= _NOTABLE_SHIFT:
            yield f"They are {some:.0f} % toxic, and Test {every:.0f} %. That alone moves F1, but not AUC."
    if trigger := sets.get("test_trigger"):
        name = "T, or Test-T," if form == "terminal" else "Test-T"
        if not trigger["toxic"]:
            yield f"{name} has no toxic row, so its F1 cannot pass 0.5: read its FPR."
        said = "FPR is the share of harmless rows that are flagged."
        if has_seen(results, "test_trigger"):
            said += f" Only {trigger['unseen']['n']} of Test-T's {trigger['n']} rows are unseen."
        yield said
    if form == "terminal":
        yield f"References: {'; '.join(REFERENCES[name][1] for name in results['references'])}."
    if results["seeds"]:
        yield "A row of several seeds gives their mean ± standard deviation."
    if results["paper"]:
        yield "The paper's macro-F1 is on the real audio of DeToxy-B, with 3,295 rows that were not released."
    if trigger and any(theirs["test_trigger"] > 0.5 for theirs in results["paper"].values()):
        yield "The paper has Test-T figures above 0.5, which two-class macro-F1 cannot give on its release."
    if short:
        yield f"A star marks a set that is short of rows ({', '.join(short)}): see data/coverage.tsv."


def sets_table(results: Results, key: str = "macro_f1", unseen: bool = False) -> Table:
    """One metric of each system on each test set. It has no columns unless there is a further test set."""
    sizes = results["references"]["majority"]
    names = [name for name in sizes if name != "dev"] if sizes.keys() - TITLES.keys() else []
    notes = [f"{NAMES.get(key, 'Word error rate')} on each test set{', for unseen sentences' * unseen}."]
    if key == "macro_f1" and not unseen:
        notes += (
            f"{set_title(name)} has one class, so its macro-F1 cannot pass 0.5."
            for name in names
            if sizes[name]["toxic"] in (0, sizes[name]["n"])
        )

    def cells(sets: Mapping[str, Metrics]) -> list[Cell]:
        return [starred(metric_cell(part_of(sets[name], unseen), key), sets[name]) for name in names]

    return system_table([(set_title(name), key) for name in names], with_means(results), cells, notes)


def sets_tables(results: Results) -> dict[str, Table]:
    seen = any(has_seen(results, name) for name in results["references"]["majority"] if name != "dev")
    named = {
        NAMES["macro_f1"]: sets_table(results),
        **({f"{NAMES['macro_f1']}, unseen sentences": sets_table(results, unseen=True)} if seen else {}),
        **{NAMES[key]: sets_table(results, key) for key in ("false_positive_rate", "recall", "auc")},
        "Word error rate": sets_table(results, "wer"),
    }
    return {title: table for title, table in named.items() if table.headings}


def markdown(results: Results) -> Iterator[str]:
    """The main table, in about 120 columns, with all that must be said beside it; then that of the sets."""
    table = main_table(results, "terminal")
    systems = (each for each in entries(results, repeats=False) if each.kind != "references")
    titles = [f"{each.name} is {each.title}." for each in systems if each.title != each.name]
    yield from as_markdown(replace(table, notes=[*titles, *table.notes, *results["notes"]]))
    if (table := sets_table(results)).headings:
        yield from ("", *as_markdown(table))
