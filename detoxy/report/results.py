"""From the score files of a work folder to the contents of results.json."""

import csv
import statistics
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from detoxy.evaluation.audit import audit
from detoxy.evaluation.figures import Figures, compare, describe
from detoxy.evaluation.metrics import RECALL_AT
from detoxy.evaluation.resampling import q_values
from detoxy.evaluation.wer import read_word_errors
from detoxy.report.benchmark import Benchmark, Scores
from detoxy.report.contents import Contents
from detoxy.report.findings import findings, layer_claim, layer_evidence
from detoxy.report.paper import BEST_LAYER, PAPER
from detoxy.report.provenance import provenance
from detoxy.report.robustness import robustness
from detoxy.report.sets import items_of

FORMAT = 1
_AVERAGED = (
    *("macro_f1", "false_positive_rate", "recall", "precision", "auc", "average_precision"),
    *(*RECALL_AT.values(), "calibration_error"),
)


def _tsv(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def notes(contents: Contents, workdir: Path) -> list[str]:
    """What a reader must know before the figures: that the run was synthetic, a toy or a subset."""
    said = []
    if contents.synthetic:
        said.append("The audio is synthetic, so these figures say nothing about real voices.")
    if capped := [row for row in _tsv(workdir / "data" / "text" / "rows.tsv") if row["kept"] != row["rows"]]:
        counts = ", ".join(f"{row['set']} {row['kept']} of {row['rows']}" for row in capped)
        said.append(f"The data is a subset (--max-utts): {counts} rows.")
    if contents.disjoint:
        said.append("The split is the disjoint one, so these figures cannot be set beside the paper's.")
    return [*said, *contents.notes]


def collect(contents: Contents, workdir: Path) -> dict[str, Any]:
    """What the main table needs, quickly."""
    return _summary(Benchmark(contents, workdir), thorough=False)


def collect_all(benchmark: Benchmark) -> dict[str, Any]:
    """All of results.json."""
    results = _summary(benchmark, thorough=True)
    sets = {"train": benchmark.train, **benchmark.sets}
    results |= {
        "comparisons": _comparisons(benchmark),
        "probes": {name: _probe(benchmark, name) for name in benchmark.contents.probes},
        "robustness": robustness(benchmark),
        "audit": audit(
            {
                name: items_of(benchmark.texts / name, truth, benchmark.workdir / "dump" / name)
                for name, truth in sets.items()
            }
        ),
        "coverage": [
            row | {"rows": int(row["rows"]), "found": int(row["found"])}
            for row in _tsv(benchmark.workdir / "data" / "coverage.tsv")
        ],
        "run": provenance(benchmark),
    }
    return results | {"findings": list(findings(results, benchmark.rows))}


def _summary(benchmark: Benchmark, thorough: bool) -> dict[str, Any]:
    def figures(systems: Mapping[str, Scores]) -> dict[str, dict[str, Figures]]:
        return {
            system: {name: describe(truth, scores[name], thorough) for name, truth in benchmark.sets.items()}
            for system, scores in systems.items()
        }

    contents, systems = benchmark.contents, figures(benchmark.systems)
    # A user's own data names no corpora, and the paper says nothing about it.
    comparable = benchmark.test == "test" and benchmark.sets["test"].corpora and not contents.disjoint
    repeated: dict[str, list[str]] = {}
    for row in benchmark.rows:
        if row.asr:
            errors = read_word_errors(benchmark.exp / row.asr / "wer.tsv")
            for name, each in systems[row.name].items():
                each["wer"] = errors[name].rate if name in errors else None
        repeated.setdefault(row.repeats or row.name, []).append(row.name)
    return {
        "format": FORMAT,
        "test_set": benchmark.test,
        "systems": systems,
        "references": figures(benchmark.references),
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
        "notes": notes(contents, benchmark.workdir),
    }


def _spread(runs: Sequence[Figures]) -> Figures:
    """Over seeds: each figure's mean, sample standard deviation and range."""
    spread: Figures = dict.fromkeys(_AVERAGED)
    for key in _AVERAGED:
        if None not in (values := [run[key] for run in runs]):
            mean, deviation = statistics.fmean(values), statistics.stdev(values)
            spread[key] = {"mean": mean, "sd": deviation, "min": min(values), "max": max(values)}
    if "unseen" in runs[0]:
        spread |= {"n": min(run["n"] for run in runs), "missing": max(run["missing"] for run in runs)}
        spread["unseen"] = runs[0]["unseen"] and _spread([run["unseen"] for run in runs])
    return spread


def _comparisons(benchmark: Benchmark) -> list[Figures]:
    scores = [*benchmark.systems.items(), *benchmark.references.items()]
    pairs = [
        {
            "first": first,
            "second": second,
            **compare(benchmark.sets[benchmark.test], one[benchmark.test], other[benchmark.test]),
        }
        for (first, one), (second, other) in combinations(scores, 2)
    ]
    for rows in ("all", "unseen"):
        tests = [pair[rows] for pair in pairs if pair[rows]]
        for test, value in zip(tests, q_values([test["p"] for test in tests]), strict=True):
            test["q"] = value
    return pairs


def _probe(benchmark: Benchmark, name: str) -> Figures:
    scores = benchmark.probe(name)
    layers = list(scores)
    sets = {
        each: [describe(benchmark.sets[each], scores[layer][each], thorough=False) for layer in layers]
        for each in scores[layers[0]]
    }
    best = layers[np.argmax([figures["macro_f1"] for figures in sets["dev"]])]
    # The paper's claim is against the last layer. The rival is chosen on dev, so that test stays a test.
    rivals = [layer for layer in dict.fromkeys((layers[-1], best)) if layer != BEST_LAYER]
    tests = [
        {"first": BEST_LAYER, "second": layer}
        | compare(
            benchmark.sets[benchmark.test], scores[BEST_LAYER][benchmark.test], scores[layer][benchmark.test]
        )
        for layer in (rivals if BEST_LAYER in scores else [])
    ]
    probe = {"layers": layers, "sets": sets, "best_on_dev": best, "comparisons": tests}
    return probe | {"finding": layer_claim(name, probe), "evidence": layer_evidence(probe)}
