"""The tables of a report, from the contents of results.json."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from detoxy.evaluation.measure import Metrics
from detoxy.evaluation.metrics import RECALL_AT
from detoxy.report.findings import LEVEL, by_pair, evidence, p_value
from detoxy.report.sets import TITLES, corpus_title, set_title
from detoxy.report.tabular import STAR, Cell, Line, Table, as_markdown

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
}
_REFERENCES = {
    "majority": "majority is train's commoner label",
    "lookup": "lookup finds the sentence in train",
    "tfidf": "tfidf is linear in its words",
}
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


def entries(results: Results, repeats: bool = True) -> Iterator[tuple[str, str, dict[str, Metrics]]]:
    """The name, group and metrics by set of each row."""
    later = {name for seeds in results["seeds"].values() for name in seeds["rows"][1:]}
    for name, sets in results["systems"].items():
        if repeats or name not in later:
            yield name, "systems", sets
    yield from ((name, "references", sets) for name, sets in results["references"].items())


def unseen_part(metrics: Metrics) -> Metrics | None:
    """The metrics on unseen rows, or None where they would only repeat those on all rows."""
    unseen: Metrics | None = metrics["unseen"]
    return unseen if unseen and unseen["n"] < metrics["n"] else None


def has_seen(results: Results, name: str | None = None) -> bool:
    """Whether a set has sentences of train, without which its unseen metrics only repeat the others."""
    name = name or results["test_set"]
    sets = (each[name] for _, _, each in entries(results) if name in each)
    return any(map(unseen_part, sets))


def _with_means(results: Results) -> Iterator[tuple[str, str, dict[str, Metrics]]]:
    last = {seeds["rows"][-1]: (first, seeds) for first, seeds in results["seeds"].items()}
    for name, group, sets in entries(results):
        yield name, group, sets
        if group == "systems" and name in last:
            first, seeds = last[name]
            yield f"{first}, {len(seeds['rows'])} seeds", group, seeds["sets"]


def _counted(name: str, metrics: Metrics) -> str:
    return f"{set_title(name)} {metrics['n']} of {metrics['n'] + metrics['missing']}"


def main_table(results: Results, narrow: bool = False) -> Table:
    """With `narrow`, for a terminal, only the two metrics on Test have their intervals."""
    title = set_title(test := results["test_set"])
    # The heading and its narrow form, the set, whether only unseen rows count, and the metric.
    columns = [
        (("Dev", "Dev"), "dev", False, "macro_f1"),
        ((title, title), test, False, "macro_f1"),
        ((f"{title}, unseen",) * 2, test, True, "macro_f1"),
        (("Test-T F1", "T F1"), "test_trigger", False, "macro_f1"),
        (("Test-T FPR", "T FPR"), "test_trigger", False, "false_positive_rate"),
        (("Test-T FPR, unseen", "T unseen"), "test_trigger", True, "false_positive_rate"),
        (("WER", "WER"), test, False, "wer"),
    ]
    columns = [column for column in columns if not column[2] or has_seen(results, column[1])]
    lines, short = [], dict[str, None]()
    for row, group, sets in _with_means(results):
        cells = []
        for _, name, unseen, key in columns:
            metrics = sets.get(name, {})
            wide = name == test or (not narrow and (name, key) != ("test_trigger", "macro_f1"))
            cell = metric_cell(metrics.get("unseen") if unseen else metrics, key, wide)
            if cell.text and metrics.get("missing"):
                cell, short[_counted(name, metrics)] = replace(cell, short=True), None
            cells.append(cell)
        theirs = results["paper"].get(row, {}) if group == "systems" else {}
        paper = [number(theirs.get(name)) for name in _PAPER_SETS]
        cells += [Cell(" ".join(paper).strip())] if narrow else map(Cell, paper)
        lines.append(Line(row, cells, group))
    headings = [column[0][narrow] for column in columns]
    headings += ["Paper: dev test T"] if narrow else [f"Paper: {set_title(name)}" for name in _PAPER_SETS]
    notes = list(_legend(results, list(short), narrow))
    return Table("System", headings, lines, notes).without_empty_columns()


def _legend(results: Results, short: Sequence[str], narrow: bool) -> Iterator[str]:
    sets = results["references"]["majority"]
    test = sets[results["test_set"]]
    unseen = test["unseen"]
    if results["test_set"] != "test":
        yield f"Test stands for {results['test_set']}, here and wherever a figure names no other set."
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
        name = "T, or Test-T," if narrow else "Test-T"
        if not trigger["toxic"]:
            yield f"{name} has no toxic row, so its F1 cannot pass 0.5: read its FPR."
        said = "FPR is the share of harmless rows that are flagged."
        if has_seen(results, "test_trigger"):
            said += f" Only {trigger['unseen']['n']} of Test-T's {trigger['n']} rows are unseen."
        yield said
    yield f"References: {'; '.join(_REFERENCES[name] for name in results['references'])}."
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
    lines = []
    for row, group, sets in _with_means(results):
        cells = []
        for name in names:
            cell = metric_cell(_part(sets[name], unseen), key)
            cells.append(replace(cell, short=bool(cell.text and sets[name].get("missing"))))
        lines.append(Line(row, cells, group))
    notes = [f"{NAMES.get(key, 'Word error rate')} on each test set{', for unseen sentences' * unseen}."]
    if key == "macro_f1" and not unseen:
        notes += (
            f"{set_title(name)} has one class, so its macro-F1 cannot pass 0.5."
            for name in names
            if sizes[name]["toxic"] in (0, sizes[name]["n"])
        )
    if any(cell.short for line in lines for cell in line.cells):
        notes.append(STAR)
    return Table("System", list(map(set_title, names)), lines, notes).without_empty_columns()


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
    table = main_table(results, narrow=True)
    yield from as_markdown(replace(table, notes=[*table.notes, *results["notes"]]))
    if (table := sets_table(results)).headings:
        yield from ("", *as_markdown(table))


def _part(metrics: Metrics, unseen: bool) -> Metrics | None:
    return metrics["unseen"] if unseen else metrics


def detail_table(results: Results, unseen: bool) -> Table:
    """The other metrics on Test."""
    keys, lines = [key for key in NAMES if key != "macro_f1"], []
    for name, group, sets in _with_means(results):
        cells = (metric_cell(_part(sets[results["test_set"]], unseen), key) for key in keys)
        short = bool(sets[results["test_set"]].get("missing"))
        lines.append(Line(name, [replace(cell, short=short and bool(cell.text)) for cell in cells], group))
    return Table("System", [NAMES[key] for key in keys], lines).without_empty_columns()


def corpus_table(results: Results, key: str, unseen: bool = False) -> Table:
    """One metric on each corpus of Test."""
    sizes = results["references"]["majority"][results["test_set"]]["by_corpus"]
    counts = {name: part for name, metrics in sizes.items() if (part := _part(metrics, unseen)) and part["n"]}
    corpora = sorted(counts, key=lambda name: -sizes[name]["n"])
    lines = [
        Line(title, [Cell(f"{counts[corpus][count]:,}") for corpus in corpora], "counts")
        for title, count in (("rows", "n"), ("toxic rows", "toxic"))
    ]
    for name, group, sets in entries(results, repeats=False):
        cells = []
        for corpus in corpora:
            metrics = _part(sets[results["test_set"]]["by_corpus"][corpus], unseen) or {}
            cell = metric_cell(metrics, key)
            cells.append(replace(cell, short=bool(cell.text) and metrics["n"] < counts[corpus]["n"]))
        lines.append(Line(name, cells, group))
    return Table("System", [corpus_title(corpus) for corpus in corpora], lines)


def paired_table(results: Results, rows: str) -> Table:
    """Each row's system less each column's."""
    pairs, named = by_pair(results["comparisons"]), list(entries(results, repeats=False))

    def cell(first: str, second: str) -> Cell:
        if not (test := pairs.get((first, second), {}).get(rows)) or test["figure"] != "macro_f1":
            return Cell()
        gap = test["difference"]
        hint = f"{first} less {second} on {test['n']:,} rows: {evidence(test)}, {p_value(test['q'], 'q')}"
        strength = min(0.25 + 2 * abs(gap), 1) * (1 if gap > 0 else -1)
        return Cell(f"{gap:+.2f}".replace("0.", ".", 1), tint=strength * (test["q"] < LEVEL), hint=hint)

    lines = [Line(name, [cell(name, other) for other, _, _ in named], group) for name, group, _ in named]
    return Table("System", [name for name, _, _ in named], lines)


def probe_table(probe: Metrics, test_set: str) -> Table:
    lines = []
    for layer, dev, test in zip(probe["layers"], probe["sets"]["dev"], probe["sets"][test_set], strict=True):
        cells = [metric_cell(part, key) for key in ("macro_f1", "auc") for part in (test, test["unseen"])]
        cells = [replace(cell, short=bool(cell.text and test["missing"])) for cell in cells]
        lines.append(
            Line(str(layer), [replace(metric_cell(dev, "macro_f1"), short=bool(dev["missing"])), *cells])
        )
    headings = ["Dev F1", "Test F1", "Test F1, unseen", "Test AUC", "Test AUC, unseen"]
    return Table("Layer", headings, lines).without_empty_columns()


def coverage_table(coverage: Sequence[Mapping[str, Any]]) -> Table:
    counts = {(row["set"], row["corpus"]): row for row in coverage}
    sets = list(dict.fromkeys(row["set"] for row in coverage))

    def cell(row: Mapping[str, Any] | None) -> Cell:
        if row is None:
            return Cell()
        lost = 1 - row["found"] / row["rows"]
        return Cell(f"{row['found']:,} of {row['rows']:,}", tint=-max(lost, 0.25) if lost else 0)

    lines = [
        Line(corpus_title(corpus), [cell(counts.get((name, corpus))) for name in sets])
        for corpus in sorted({corpus for _, corpus in counts})
    ]
    return Table("Rows with audio", [set_title(name) for name in sets], lines)


def audit_table(audit: Mapping[str, Mapping[str, Any]]) -> Table:
    def line(title: str, group: str, key: str, whole: str | None = None) -> Line:
        cells = []
        for counts in audit.values():
            value = counts.get(key)
            text = "" if key not in counts else "unknown" if value is None else f"{value:,}"
            share = f" ({100 * value / counts[whole]:.0f} %)" if value and whole else ""
            cells.append(Cell(text + share))
        return Line(title, cells, group)

    lines = [
        line("Rows", "rows", "rows"),
        line("Toxic rows", "rows", "toxic", "rows"),
        *(
            line(f"Rows also in {set_title(name)}", "rows", f"in_{name}", "rows")
            for name in audit
            if name != "test_trigger"
        ),
        line("Rows whose audio is in Train", "rows", "audio_seen", "rows"),
        line("Sentences", "sentences", "sentences"),
        line("Sentences with both labels", "sentences", "sentences_with_both_labels"),
        line("Rows whose sentence is in Train", "sentences", "seen", "rows"),
        line("Toxic rows whose sentence is in Train", "sentences", "toxic_seen", "toxic"),
        line("Known speakers", "speakers", "speakers"),
        line("Known speakers also in Train", "speakers", "speakers_in_train", "speakers"),
        line("Rows whose speaker is in Train", "speakers", "speaker_seen", "rows"),
        line("Rows whose speaker is unknown", "speakers", "speaker_unknown", "rows"),
    ]
    notes = ["A sentence is a transcript after normalising, which drops case and punctuation."]
    corpora = {name: None for counts in audit.values() for name in counts["speaker_unknown_by_corpus"]}
    if corpora:
        where = f" ({', '.join(map(corpus_title, corpora))})" if any(corpora) else ""
        notes.append(f"Rows whose speaker is unknown{where} may share speakers with Train too.")
    notes.append("A video or a side of a call may stand for its speaker, so one person can count as several.")
    return Table("Overlap", [set_title(name) for name in audit], lines, notes)
