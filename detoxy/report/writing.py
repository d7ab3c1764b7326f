"""The files of exp/report."""

from pathlib import Path

from detoxy.files import atomic, write_json, write_lines
from detoxy.report import charts
from detoxy.report.benchmark import Benchmark
from detoxy.report.contents import FIGURES, Contents
from detoxy.report.documents import results_latex, results_markdown
from detoxy.report.page import render
from detoxy.report.plots import all_plots
from detoxy.report.results import collect_all


def write_report(contents: Contents, workdir: Path, out: Path) -> None:
    benchmark = Benchmark(contents, workdir)
    results = collect_all(benchmark)
    write_json(out / "results.json", results)
    write_lines(out / "RESULTS.md", results_markdown(results))
    write_lines(out / "results.tex", results_latex(results))
    with charts.styled():
        plots = list(all_plots(benchmark, results))
        with atomic(out / FIGURES) as folder:
            folder.mkdir()
            for plot in plots:
                charts.save(plot, folder)
        write_lines(out / "report.html", [render(benchmark, results, plots, out)])
