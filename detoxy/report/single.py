"""The metrics of one score file, for `detoxy evaluate`."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.datadir.directory import read_table
from detoxy.errors import UserError
from detoxy.evaluation.measure import Metrics, compare, describe
from detoxy.evaluation.scores import read_scores
from detoxy.report.findings import evidence, relation
from detoxy.report.sets import corpus_title, read_sentences, read_truth
from detoxy.report.tables import NAMES, metric_cell
from detoxy.report.tabular import Cell, Line, Table, as_markdown


def evaluate_file(
    folder: Path, path: Path, train: Path | None = None, against: Path | None = None, language: str = "en"
) -> Metrics:
    truth = read_truth(folder, read_sentences(train, language) if train else None, language)
    if train and (lacking := set(truth.ids) - read_table(folder / "text").keys()):
        raise UserError(f"{folder / 'text'} lacks {min(lacking)}; --train needs the transcript of every row")
    scores = read_scores(path)
    truth.check(scores, path, whole=True)
    others = read_scores(against) if against else {}
    if against and others.keys().isdisjoint(scores):
        raise UserError(f"{against} has none of the ids of {folder / 'utt2label'}")
    metrics = describe(truth, truth.align(scores))
    return metrics | ({"against": compare(truth, truth.align(scores), truth.align(others))} if others else {})


def _cell(metrics: Metrics, key: str, interval: bool = True) -> Cell:
    return Cell("-") if metrics[key] is None else metric_cell(metrics, key, interval)


def summary(metrics: Metrics) -> Iterator[str]:
    parts = {"All rows": metrics} | ({"Unseen sentences": metrics["unseen"]} if metrics["unseen"] else {})
    lines = [
        Line(title, [Cell(f"{part[key]:,}") for part in parts.values()])
        for title, key in (("Rows", "n"), ("Toxic rows", "toxic"))
    ]
    lines += [Line(title, [_cell(part, key) for part in parts.values()]) for key, title in NAMES.items()]
    units = "sentences" if metrics["sentences"] else "rows, as there are no transcripts"
    notes = [f"A score above 0.5 is flagged. The 95 % intervals are from a bootstrap over {units}."]
    if metrics["toxic"] in (0, metrics["n"]):
        notes.append("The set has one class, so macro-F1 cannot pass 0.5. A dash marks what is undefined.")
    for rows, test in metrics.get("against", {}).items():
        if test:
            name, (this, other) = NAMES[test["figure"]], test["values"]
            count = f"{test['n']:,} {'unseen ' * (rows == 'unseen')}rows"
            said = f"this system's {this:.3f} {relation(test)} the other's {other:.3f} ({evidence(test)})"
            notes.append(f"{name} on the {count} that both scored: {said}.")
    yield from as_markdown(Table("Figure", list(parts), lines, notes))
    if len(metrics["by_corpus"]) > 1:
        keys = ("macro_f1", "false_positive_rate", "recall", "auc")
        lines = [
            Line(corpus_title(name), [Cell(f"{part['n']:,}"), *(_cell(part, key) for key in keys)])
            for name, part in metrics["by_corpus"].items()
        ]
        yield from ("", *as_markdown(Table("Corpus", ["Rows", *map(NAMES.__getitem__, keys)], lines)))
