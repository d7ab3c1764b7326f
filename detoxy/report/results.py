"""From the score files of a work folder to the contents of results.json."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from detoxy.datadir.directory import read_labels
from detoxy.evaluation.metrics import evaluate
from detoxy.evaluation.scores import read_scores
from detoxy.evaluation.wer import read_word_errors
from detoxy.report.contents import Contents
from detoxy.report.paper import PAPER

FORMAT = 1


def notes(contents: Contents, workdir: Path) -> list[str]:
    return list(_notes(contents, workdir))


def _notes(contents: Contents, workdir: Path) -> Iterator[str]:
    if contents.synthetic:
        yield "The audio is synthetic, so these figures say nothing about real voices."
    with (workdir / "data" / "text" / "rows.tsv").open(encoding="utf-8") as stream:
        capped = [row for row in csv.DictReader(stream, delimiter="\t") if row["kept"] != row["rows"]]
    if capped:
        counts = ", ".join(f"{row['set']} {row['kept']} of {row['rows']}" for row in capped)
        yield f"The data is a subset (--max-utts): {counts} rows."
    yield from contents.notes


def collect(contents: Contents, workdir: Path) -> dict[str, Any]:
    labels = {name: read_labels(workdir / "data" / "text" / name) for name in contents.sets}
    order = {system: position for position, system in enumerate(PAPER)}
    rows = sorted(contents.rows, key=lambda row: (order.get(row.system, len(order)), row.name))
    systems: dict[str, dict[str, Any]] = {}
    for row in rows:
        errors = read_word_errors(workdir / "exp" / row.asr / "wer.tsv") if row.asr else {}
        systems[row.name] = {}
        for name, truth in labels.items():
            scores = read_scores(workdir / "exp" / row.name / name / "scores")
            figures = evaluate([truth[key] for key in scores], list(scores.values()))
            figures["missing"] = len(truth) - len(scores)
            if errors:
                figures["wer"] = errors[name].rate
            systems[row.name][name] = figures
    return {
        "format": FORMAT,
        "systems": systems,
        "paper": {row.name: PAPER[row.system] for row in rows if row.system in PAPER},
        "notes": list(notes(contents, workdir)),
    }
