"""report.html: a page with no script, that asks nothing of the network."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from detoxy.evaluation import resampling
from detoxy.report import breakdown_tables, details, robustness, tables
from detoxy.report.benchmark import Benchmark
from detoxy.report.charts import Plot, as_svg
from detoxy.report.mistakes import CLIP_SECONDS, trigger_tables, worst_errors
from detoxy.report.tables import Results
from detoxy.report.tabular import KINDS

# The metrics that are shown by corpus, each with whether only unseen rows count.
_BY_CORPUS = [("macro_f1", False), ("macro_f1", True), ("false_positive_rate", False), ("auc", False)]
_TEMPLATES = Environment(
    loader=PackageLoader("detoxy.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(benchmark: Benchmark, results: Results, plots: Sequence[Plot], out: Path) -> str:
    """The page, for the folder `out`. Any clips that it plays from beside it are written there."""
    seen, test = tables.has_seen(results), benchmark.test
    # Further seeds are in the tables only.
    firsts = [each.name for each in tables.entries(results, repeats=False) if each.kind != "references"]
    systems = {name: benchmark.systems[name] for name in firsts}
    with_tfidf = systems | {name: each for name, each in benchmark.references.items() if name == "tfidf"}
    parts = {"All rows": False} | ({"Unseen sentences": True} if seen else {})
    return _TEMPLATES.get_template("report.html").render(
        results=results,
        contents=benchmark.contents,
        resampling=resampling,
        clip_seconds=CLIP_SECONDS,
        main=tables.main_table(results),
        by_set=tables.sets_tables(results),
        kinds=KINDS,
        plots=[(plot, as_svg(plot)) for plot in plots],
        categories=breakdown_tables.category_tables(results),
        groups=breakdown_tables.group_tables(results),
        details={title: details.detail_table(results, unseen) for title, unseen in parts.items()},
        paired={
            title: details.paired_table(results, "unseen" if only else "all") for title, only in parts.items()
        },
        corpora={
            tables.NAMES[key] + ", unseen sentences" * unseen: details.corpus_table(results, key, unseen)
            for key, unseen in _BY_CORPUS
            if len(benchmark.sets[test].by_corpus) > 1 and (seen or not unseen)
        },
        robustness=robustness.tables(results["robustness"]),
        probe_tables={name: details.probe_table(probe, test) for name, probe in results["probes"].items()},
        triggers=trigger_tables(benchmark, with_tfidf),
        errors=worst_errors(benchmark, systems, out),
        coverage=details.coverage_table(results["coverage"]),
        audit=details.audit_table(results["audit"]),
    )
