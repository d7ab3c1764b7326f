"""RESULTS.md and results.tex."""

from collections.abc import Iterator

from detoxy.report import robustness, tables
from detoxy.report.tables import Results
from detoxy.report.tabular import Table, as_latex, as_markdown, escape_markdown


def _section(title: str, table: Table) -> list[str]:
    return ["", f"## {title}", "", *as_markdown(table)] if table.headings else []


def results_markdown(results: Results) -> Iterator[str]:
    yield from ("# Results", "", *tables.markdown(results), "", "## Findings", "")
    yield from (f"- {escape_markdown(finding)}" for finding in results["findings"])
    for probe in results["probes"].values():
        yield from (f"- {escape_markdown(line)}" for line in probe["evidence"])
    # The first stands with the main table.
    for title, table in list(tables.sets_tables(results).items())[1:]:
        yield from _section(f"By test set: {title}", table)
    yield from _section("Test", tables.detail_table(results, unseen=False))
    if tables.has_seen(results):
        yield from _section("Test, unseen sentences", tables.detail_table(results, unseen=True))
    yield from _section("Macro-F1 on Test by corpus", tables.corpus_table(results, "macro_f1"))
    for title, table in robustness.tables(results["robustness"]).items():
        yield from _section(title, table)
    for name, probe in results["probes"].items():
        yield from _section(f"Probe: {escape_markdown(name)}", tables.probe_table(probe, results["test_set"]))
    yield from _section("Overlap between the sets", tables.audit_table(results["audit"]))
    run = results["run"]
    yield from ("", "## This run", "")
    if run["commands"]:
        yield from (*(f"    {each['command']}" for each in run["commands"]), "")
    facts = [
        f"Commit: {run['commit'] or 'not known'}",
        f"Versions: {', '.join(f'{name} {version}' for name, version in run['versions'].items())}",
        *(
            f"{', '.join(names)} trained on: {machine}"
            for machine, names in run["hardware"]["training"].items()
        ),
        f"Report written on: {run['hardware']['report']}",
    ]
    yield from (f"- {escape_markdown(fact)}" for fact in facts)


def results_latex(results: Results) -> Iterator[str]:
    caption = " ".join(["Toxic speech detection.", *results["notes"]])
    yield r"% Needs \usepackage{booktabs,graphicx}."
    yield from as_latex(tables.main_table(results), caption, "tab:detoxy")
    if (table := tables.sets_table(results)).headings:
        yield from as_latex(table, caption, "tab:detoxy-sets")
