"""The metrics of one score file, for `detoxy evaluate`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from detoxy.config.typed import nearest
from detoxy.datadir.categories import LABELS, SCORES, parse_categories, read_categories
from detoxy.datadir.directory import read_table
from detoxy.datadir.tables import read_parsed
from detoxy.errors import UserError
from detoxy.evaluation.measure import Metrics, compare, describe
from detoxy.evaluation.metrics import THRESHOLD
from detoxy.evaluation.scores import read_predictions, read_scores
from detoxy.report.breakdown import Breakdown, as_columns
from detoxy.report.breakdown_tables import group_table, own_tables
from detoxy.report.findings import evidence, relation
from detoxy.report.sets import corpus_title, read_sentences, read_truth
from detoxy.report.tables import NAMES, metric_cell
from detoxy.report.tabular import Cell, Table, TableLine, as_markdown

T = TypeVar("T")


def _by_id(scores: dict[str, T], ids: Collection[str]) -> dict[str, T]:
    """`detoxy score` names a recording by its path. If no path is an id, a file's bare name may be."""
    stems = {Path(key).stem: value for key, value in scores.items()} if scores.keys().isdisjoint(ids) else {}
    return stems if len(stems) == len(scores) and not stems.keys().isdisjoint(ids) else scores


def _check_thresholds(names: Iterable[str], labelled: Collection[str]) -> None:
    for name in names:
        if any(each.startswith(f"{name.partition(':')[0]}:") for each in labelled) and (
            ":" in name or name not in labelled
        ):
            raise UserError(
                f"--threshold: {name} takes none, since the likeliest of exclusive classes is chosen"
            )
        if name not in labelled:
            raise UserError(f"--threshold: the labels have no category {name!r}; {nearest(name, labelled)}")


def evaluate_file(
    folder: Path,
    path: Path,
    train: Path | None = None,
    against: Path | None = None,
    language: str = "en",
    categories: Path | None = None,
    thresholds: Mapping[str, float] | None = None,
) -> Metrics:
    """`thresholds` are by category. That under the empty name is for toxicity and all other categories."""
    truth = read_truth(folder, read_sentences(train, language) if train else None, language)
    if train and (lacking := set(truth.ids) - read_table(folder / "text").keys()):
        raise UserError(f"{folder / 'text'} lacks {min(lacking)}; --train needs the transcript of every row")
    breakdown, given = Breakdown(folder, truth), dict(thresholds or {})
    threshold = given.pop("", THRESHOLD)
    _check_thresholds(given, breakdown.shares)
    scores, further = read_predictions(path, list(breakdown.shares))
    scores, further = _by_id(scores, truth.ids), _by_id(further, truth.ids)
    truth.check(scores, path, whole=True)
    if categories and not breakdown.shares:
        raise UserError(f"--categories needs their labels, and {folder / LABELS} has none")
    if categories:
        further = read_parsed(categories, parse_categories)
    elif path.name == "scores" and not further:
        further = read_categories(categories := path.with_name(SCORES))
    truth.check(further, categories or path, whole=False)
    others = _by_id(read_scores(against), truth.ids) if against else {}
    if against and others.keys().isdisjoint(scores):
        raise UserError(f"{against} has none of the ids of {folder / 'utt2label'}")
    aligned, columns = truth.align(scores), as_columns(truth.ids, further)
    metrics = describe(truth, aligned, threshold=threshold)
    metrics |= breakdown.describe(aligned, columns, None, threshold, given) | breakdown.unmatched(columns)
    remarks = {
        "category_thresholds": given,
        "against": others and compare(truth, aligned, truth.align(others), threshold),
    }
    metrics |= {key: value for key, value in remarks.items() if value}
    return metrics | ({"threshold": threshold} if thresholds else {})


def _cell(metrics: Metrics, key: str, interval: bool = True) -> Cell:
    return Cell("-") if metrics.get(key) is None else metric_cell(metrics, key, interval)


def summary(metrics: Metrics) -> Iterator[str]:
    parts = {"All rows": metrics} | ({"Unseen sentences": metrics["unseen"]} if metrics["unseen"] else {})
    lines = [
        TableLine(title, [Cell(f"{part[key]:,}") for part in parts.values()])
        for title, key in (("Rows", "n"), ("Toxic rows", "toxic"))
    ]
    lines += [
        TableLine(title, [_cell(part, key) for part in parts.values()])
        for key, title in NAMES.items()
        if key in metrics
    ]
    own = "".join(
        f"; for {name}, above {each:g}" for name, each in metrics.get("category_thresholds", {}).items()
    )
    units = "sentences" if metrics["sentences"] else "rows, as there are no transcripts"
    notes = [
        f"A score above {metrics.get('threshold', THRESHOLD):g} is flagged{own}.",
        f"The 95 % intervals are from a bootstrap over {units}.",
    ]
    for key, what in (
        ("unscored", "labelled but have no scores"),
        ("unlabelled", "scored but have no labels"),
    ):
        if names := metrics.get(f"{key}_categories"):
            notes.append(f"These categories are {what}: {', '.join(names)}.")
    if metrics["toxic"] in (0, metrics["n"]):
        notes.append("The set has one class, so macro-F1 cannot pass 0.5. A dash marks what is undefined.")
    for rows, test in metrics.get("against", {}).items():
        if test:
            name, (this, other) = NAMES[test["figure"]], test["values"]
            count = f"{test['n']:,} {'unseen ' * (rows == 'unseen')}rows"
            said = f"this system's {this:.3f} {relation(test)} the other's {other:.3f} ({evidence(test)})"
            notes.append(f"{name} on the {count} that both scored: {said}.")
    yield from as_markdown(Table("Metric", list(parts), lines, notes))
    if len(metrics["by_corpus"]) > 1:
        keys = ("macro_f1", "false_positive_rate", "recall", "auc")
        lines = [
            TableLine(corpus_title(name), [Cell(f"{part['n']:,}"), *(_cell(part, key) for key in keys)])
            for name, part in metrics["by_corpus"].items()
        ]
        yield from ("", *as_markdown(Table("Corpus", ["Rows", *map(NAMES.__getitem__, keys)], lines)))
    for _, table in own_tables(metrics):
        yield from ("", *as_markdown(table))
    for attribute, groups in metrics.get("by_group", {}).items():
        yield from ("", *as_markdown(group_table(attribute, groups)))
