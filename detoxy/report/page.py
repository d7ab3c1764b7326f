"""report.html: a page with no script, that asks nothing of the network."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from detoxy.evaluation import resampling
from detoxy.report import plots, robustness, tables
from detoxy.report.benchmark import Benchmark
from detoxy.report.mistakes import CLIP_SECONDS, trigger_tables, worst_errors
from detoxy.report.provenance import histories
from detoxy.report.tables import Results

# The metrics that are shown by corpus, each with whether only unseen rows count.
_BY_CORPUS = [("macro_f1", False), ("macro_f1", True), ("false_positive_rate", False), ("auc", False)]


def render(benchmark: Benchmark, results: Results, out: Path) -> str:
    """The page, for the folder `out`. Any clips that it plays from beside it are written there."""
    seen, test = tables.has_seen(results), benchmark.test
    # Further seeds are in the tables only.
    firsts = [name for name, group, _ in tables.entries(results, repeats=False) if group == "systems"]
    systems = {name: benchmark.systems[name] for name in firsts}
    with_tfidf = systems | {name: each for name, each in benchmark.references.items() if name == "tfidf"}
    metrics = {name: sets[test] for name, _, sets in tables.entries(results)}
    parts = {"All rows": False} | ({"Unseen sentences": True} if seen else {})
    environment = Environment(
        loader=PackageLoader("detoxy.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        results=results,
        contents=benchmark.contents,
        resampling=resampling,
        clip_seconds=CLIP_SECONDS,
        main=tables.main_table(results),
        by_set=tables.sets_tables(results),
        overview=plots.overview(results),
        details={title: tables.detail_table(results, unseen) for title, unseen in parts.items()},
        paired={
            title: tables.paired_table(results, "unseen" if only else "all") for title, only in parts.items()
        },
        corpora={
            tables.NAMES[key] + ", unseen sentences" * unseen: tables.corpus_table(results, key, unseen)
            for key, unseen in _BY_CORPUS
            if len(benchmark.sets[test].by_corpus) > 1 and (seen or not unseen)
        },
        robustness=robustness.tables(results["robustness"]),
        curves=[
            (name, metrics[name], plots.curves(name, benchmark.sets[test], scores[test], seen))
            for name, scores in with_tfidf.items()
        ],
        learning={name: plots.learning(name, history) for name, history in histories(benchmark).items()},
        wer=list(plots.against_wer(results, benchmark.rows)),
        probe_tables={name: tables.probe_table(probe, test) for name, probe in results["probes"].items()},
        probes={name: plots.layers(name, probe, test, seen) for name, probe in results["probes"].items()},
        triggers=trigger_tables(benchmark, with_tfidf),
        errors=worst_errors(benchmark, systems, out),
        coverage=tables.coverage_table(results["coverage"]),
        audit=tables.audit_table(results["audit"]),
    )
