"""Each system's metrics on each set, and what must be said beside them."""

import csv
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.datadir.split import TRIGGER_SET
from detoxy.evaluation.measure import Metrics, describe
from detoxy.evaluation.metrics import RECALL_AT, Floats
from detoxy.evaluation.wer import read_word_errors
from detoxy.report.benchmark import Benchmark
from detoxy.report.contents import Contents, SystemRow
from detoxy.report.paper import PAPER
from detoxy.workdir import Layout

FORMAT = 1
_AVERAGED = (
    *("macro_f1", "false_positive_rate", "recall", "precision", "auc", "average_precision"),
    *(*RECALL_AT.values(), "calibration_error", "brier", "f1", "accuracy"),
)

# The metrics of a row on a set, from the names of both and the scores.
Measure = Callable[[str, str, Floats], Metrics]


def read_tsv(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def notes(contents: Contents, layout: Layout) -> list[str]:
    """What a reader must know before the metrics: that the run was synthetic, a toy or a subset."""
    said = []
    if contents.synthetic:
        said.append("The audio is synthetic, so these figures say nothing about real voices.")
    if capped := [row for row in read_tsv(layout.kept_rows) if row["kept"] != row["rows"]]:
        counts = ", ".join(f"{row['set']} {row['kept']} of {row['rows']}" for row in capped)
        said.append(f"The data is a subset (--max-utts): {counts} rows.")
    if contents.disjoint:
        said.append("The split is the disjoint one, so these figures cannot be set beside the paper's.")
    return [*said, *contents.notes]


def summarise(contents: Contents, workdir: Path) -> dict[str, Any]:
    """The part of results.json that `tables.markdown` shows. Every run prints it, so it has no more."""
    benchmark = Benchmark(contents, workdir)
    further = set(contents.sets) - {"dev", "test", TRIGGER_SET}
    with_intervals = set(contents.sets) - {"dev"} if further else {contents.test}

    def measured(row: str, name: str, scores: Floats) -> Metrics:
        return describe(benchmark.sets[name], scores, "decisions" if name in with_intervals else "none")

    return by_system(benchmark, measured, measured)


def by_system(benchmark: Benchmark, of_system: Measure, of_reference: Measure) -> dict[str, Any]:
    def metrics(rows: Mapping[str, Mapping[str, Floats]], measured: Measure) -> dict[str, dict[str, Metrics]]:
        return {
            row: {name: measured(row, name, scores) for name, scores in sets.items()}
            for row, sets in rows.items()
        }

    contents, systems = benchmark.contents, metrics(benchmark.systems, of_system)
    # The paper says nothing about a corpus of text, or about a user's own data, which names no corpora.
    corpora = set(benchmark.sets[benchmark.test].corpora or ()).difference(TEXT_CORPORA)
    comparable = benchmark.test == "test" and corpora and not contents.disjoint
    repeated: dict[str, list[str]] = {}
    for row in benchmark.rows:
        if row.asr:
            errors = read_word_errors(benchmark.layout.word_errors(row.asr))
            for name, each in systems[row.name].items():
                each["wer"] = errors[name].rate if name in errors else None
        repeated.setdefault(row.repeats or row.name, []).append(row.name)
    return {
        "format": FORMAT,
        "test_set": benchmark.test,
        "systems": systems,
        "references": metrics(benchmark.references, of_reference),
        "seeds": {
            first: {
                "rows": names,
                "sets": {name: _spread([systems[each][name] for each in names]) for name in benchmark.sets},
            }
            for first, names in repeated.items()
            if len(names) > 1
        },
        "paper": {
            row.name: PAPER[row.system]
            for row in benchmark.rows
            if comparable and row.system in PAPER and not row.repeats
        },
        "descriptions": _descriptions(benchmark.rows),
        "notes": notes(contents, benchmark.layout),
    }


def _descriptions(rows: Sequence[SystemRow]) -> dict[str, dict[str, str]]:
    """Rows that would have the same title are told apart by their names."""
    titles = Counter(row.title for row in rows)
    return {
        row.name: {"title": row.title + f" ({row.name})" * (titles[row.title] > 1), "kind": row.kind}
        for row in rows
    }


def _spread(runs: Sequence[Metrics]) -> Metrics:
    """Over seeds: each metric's mean, sample standard deviation and range."""
    spread: Metrics = dict.fromkeys(key for key in _AVERAGED if key in runs[0])
    for key in spread:
        if None not in (values := [run[key] for run in runs]):
            mean, deviation = statistics.fmean(values), statistics.stdev(values)
            spread[key] = {"mean": mean, "sd": deviation, "min": min(values), "max": max(values)}
    if "missing" in runs[0]:
        spread |= {"n": min(run["n"] for run in runs), "missing": max(run["missing"] for run in runs)}
    if "unseen" in runs[0]:
        spread["unseen"] = runs[0]["unseen"] and _spread([run["unseen"] for run in runs])
    categories = [run.get("categories", {}) for run in runs]
    if names := [name for name in categories[0] if all(name in each for each in categories)]:
        spread["categories"] = {name: _spread([each[name] for each in categories]) for name in names}
    return spread
