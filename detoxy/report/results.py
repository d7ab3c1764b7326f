"""From the score files of a work folder to the contents of results.json."""

from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from detoxy.evaluation.audit import audit
from detoxy.evaluation.measure import Metrics, compare, describe
from detoxy.evaluation.metrics import Floats
from detoxy.evaluation.resampling import q_values
from detoxy.report.benchmark import Benchmark
from detoxy.report.breakdown import GroupErrors
from detoxy.report.findings import findings, layer_claim, layer_evidence
from detoxy.report.items import items_of
from detoxy.report.paper import BEST_LAYER
from detoxy.report.provenance import provenance
from detoxy.report.robustness import robustness
from detoxy.report.sets import optional_table
from detoxy.report.summary import by_system, read_tsv


def collect_all(benchmark: Benchmark) -> dict[str, Any]:
    """All of results.json."""
    recognisers = {row.name: row.asr for row in benchmark.rows}

    @cache
    def word_errors(recogniser: str | None, name: str) -> GroupErrors | None:
        if not (recogniser and benchmark.breakdowns[name].groups):
            return None
        hypotheses = optional_table(benchmark.layout.hypotheses(recogniser, name))
        return benchmark.breakdowns[name].word_errors(hypotheses, benchmark.contents.language)

    def of_system(row: str, name: str, scores: Floats) -> Metrics:
        categories, errors = benchmark.categories(row, name), word_errors(recognisers[row], name)
        breakdown = benchmark.breakdowns[name]
        metrics = describe(benchmark.sets[name], scores) | breakdown.describe(scores, categories, errors)
        return metrics | (breakdown.unmatched(categories) if categories else {})

    def of_reference(row: str, name: str, scores: Floats) -> Metrics:
        categories = benchmark.commonest(name) if row == "majority" else {}
        return describe(benchmark.sets[name], scores) | benchmark.breakdowns[name].describe(
            scores, categories
        )

    results = by_system(benchmark, of_system, of_reference)
    sets = {"train": benchmark.train, **benchmark.sets}
    results |= {
        "comparisons": _comparisons(benchmark),
        "seed_comparisons": _seed_comparisons(benchmark, results["seeds"]),
        "probes": {name: describe_probe(benchmark, name) for name in benchmark.contents.probes},
        "robustness": robustness(benchmark),
        "audit": audit(
            {
                name: items_of(benchmark.layout.text(name), truth, benchmark.layout.dump(name))
                for name, truth in sets.items()
            }
        ),
        "coverage": [
            row | {"rows": int(row["rows"]), "found": int(row["found"])}
            for row in read_tsv(benchmark.layout.coverage)
        ],
        "run": provenance(benchmark),
    }
    return results | {"findings": list(findings(results))}


def _comparisons(benchmark: Benchmark) -> list[Metrics]:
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


def _seed_comparisons(benchmark: Benchmark, seeds: Metrics) -> list[Metrics]:
    """Of the means over seeds: for two systems with as many seeds, or of which one has a single run."""
    runs = {
        row.name: np.stack([benchmark.systems[name][benchmark.test] for name in names])
        for row in benchmark.rows
        if not row.repeats and (names := seeds[row.name]["rows"] if row.name in seeds else [row.name])
    }
    return [
        {"first": first, "second": second, "seeds": [len(one), len(other)]}
        | compare(benchmark.sets[benchmark.test], one, other)
        for (first, one), (second, other) in combinations(runs.items(), 2)
        if len({len(one), len(other)} - {1}) == 1
    ]


def describe_probe(benchmark: Benchmark, name: str) -> Metrics:
    scores = benchmark.probe(name)
    layers = list(scores)
    sets = {
        each: [describe(benchmark.sets[each], scores[layer][each], "decisions") for layer in layers]
        for each in scores[layers[0]]
    }
    best = layers[np.argmax([metrics["macro_f1"] for metrics in sets["dev"]])]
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
