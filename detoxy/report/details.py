"""The tables that look more closely at Test, and at the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from detoxy.evaluation.measure import Metrics
from detoxy.report.findings import LEVEL, by_pair, evidence, p_value
from detoxy.report.sets import corpus_title, set_title
from detoxy.report.tables import (
    NAMES,
    Results,
    entries,
    metric_cell,
    part_of,
    starred,
    system_table,
    with_means,
)
from detoxy.report.tabular import Cell, Table, TableLine


def detail_table(results: Results, unseen: bool) -> Table:
    """The other metrics on Test."""
    keys = [key for key in NAMES if key not in ("macro_f1", "f1")]

    def cells(sets: Mapping[str, Metrics]) -> list[Cell]:
        metrics = sets[results["test_set"]]
        return [starred(metric_cell(part_of(metrics, unseen), key), metrics) for key in keys]

    return system_table([(NAMES[key], key) for key in keys], with_means(results), cells)


def corpus_table(results: Results, key: str, unseen: bool = False) -> Table:
    """One metric on each corpus of Test."""
    sizes = results["references"]["majority"][results["test_set"]]["by_corpus"]
    counts = {
        name: part for name, metrics in sizes.items() if (part := part_of(metrics, unseen)) and part["n"]
    }
    corpora = sorted(counts, key=lambda name: -sizes[name]["n"])
    lines = [
        TableLine(title, [Cell(f"{counts[corpus][count]:,}") for corpus in corpora], "counts")
        for title, count in (("rows", "n"), ("toxic rows", "toxic"))
    ]
    for entry in entries(results, repeats=False):
        cells = []
        for corpus in corpora:
            metrics = part_of(entry.sets[results["test_set"]]["by_corpus"][corpus], unseen) or {}
            cell = metric_cell(metrics, key)
            cells.append(replace(cell, short=bool(cell.text) and metrics["n"] < counts[corpus]["n"]))
        lines.append(entry.line(cells))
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

    lines = [each.line([cell(each.name, other.name) for other in named]) for each in named]
    return Table("System", [each.name for each in named], lines)


def probe_table(probe: Metrics, test_set: str) -> Table:
    lines = []
    for layer, dev, test in zip(probe["layers"], probe["sets"]["dev"], probe["sets"][test_set], strict=True):
        cells = [metric_cell(part, key) for key in ("macro_f1", "auc") for part in (test, test["unseen"])]
        cells = [starred(cell, test) for cell in cells]
        lines.append(
            TableLine(str(layer), [replace(metric_cell(dev, "macro_f1"), short=bool(dev["missing"])), *cells])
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
        TableLine(corpus_title(corpus), [cell(counts.get((name, corpus))) for name in sets])
        for corpus in sorted({corpus for _, corpus in counts})
    ]
    return Table("Rows with audio", [set_title(name) for name in sets], lines)


def audit_table(audit: Mapping[str, Mapping[str, Any]]) -> Table:
    def line(title: str, group: str, key: str, whole: str | None = None) -> TableLine:
        cells = []
        for counts in audit.values():
            value = counts.get(key)
            text = "" if key not in counts else "unknown" if value is None else f"{value:,}"
            share = f" ({100 * value / counts[whole]:.0f} %)" if value and whole else ""
            cells.append(Cell(text + share))
        return TableLine(title, cells, group)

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
