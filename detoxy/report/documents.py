"""RESULTS.md and results.tex."""

import re
from collections.abc import Iterator

from detoxy.report import breakdown_tables, details, robustness, tables
from detoxy.report.findings import leader_in_categories, leader_of
from detoxy.report.sets import set_title
from detoxy.report.tables import Results
from detoxy.report.tabular import Table, as_latex, as_markdown, escape_markdown


def _section(title: str, table: Table) -> list[str]:
    return ["", f"## {escape_markdown(title)}", "", *as_markdown(table)] if table.headings else []


def results_markdown(results: Results) -> Iterator[str]:
    yield from ("# Results", "", *tables.markdown(results), "", "## Findings", "")
    yield from (f"- {escape_markdown(finding)}" for finding in results["findings"])
    for probe in results["probes"].values():
        yield from (f"- {escape_markdown(line)}" for line in probe["evidence"])
    # The first stands with the main table.
    for title, table in list(tables.sets_tables(results).items())[1:]:
        yield from _section(f"By test set: {title}", table)
    yield from _section("Test", details.detail_table(results, unseen=False))
    if tables.has_seen(results):
        yield from _section("Test, unseen sentences", details.detail_table(results, unseen=True))
    yield from _section("Macro-F1 on Test by corpus", details.corpus_table(results, "macro_f1"))
    for title, table in breakdown_tables.category_tables(results).items():
        yield from _section(f"Categories: {title}", table)
    for heading, named in breakdown_tables.group_tables(results).items():
        for title, table in named.items():
            yield from _section(f"{heading}: {title}", table)
    for title, table in robustness.tables(results["robustness"]).items():
        yield from _section(title, table)
    for name, probe in results["probes"].items():
        yield from _section(f"Probe: {name}", details.probe_table(probe, results["test_set"]))
    yield from _section("Overlap between the sets", details.audit_table(results["audit"]))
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
    def table(data: Table, caption: str, label: str) -> Iterator[str]:
        if data.headings:
            yield from (
                "",
                *as_latex(
                    data,
                    " ".join([caption, *results["notes"]]),
                    "tab:detoxy" + re.sub("[^A-Za-z0-9]", "-", label),
                ),
            )

    test = results["test_set"]
    yield r"% Needs \usepackage{booktabs,graphicx}."
    yield from table(tables.main_table(results, "paper"), "Toxic speech detection.", "")
    yield from table(tables.sets_table(results), "Macro-F1 on each test set.", "-sets")
    categories = breakdown_tables.by_category(results, test, "f1", narrow=True)
    yield from table(categories, f"F1 of each category on {set_title(test)}.", "-categories")
    if name := leader_in_categories(results):
        keys = ("f1", "precision", "recall", "average_precision")
        for title, data in breakdown_tables.own_tables(results["systems"][name][test], keys):
            caption = f"{results['descriptions'][name]['title']}, on {set_title(test)}: {title}."
            yield from table(data, caption, f"-{title}")
    if name := leader_of(results):
        for attribute, groups in results["systems"][name][test].get("by_group", {}).items():
            caption = f"{results['descriptions'][name]['title']}, on {set_title(test)}: rates by {attribute}."
            yield from table(breakdown_tables.group_table(attribute, groups), caption, f"-by-{attribute}")
