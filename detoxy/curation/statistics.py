"""The paper's tables: a data set by corpus, and by any categories and attributes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.tables import read_tables
from detoxy.curation.dataset import read_rows
from detoxy.curation.display import markdown
from detoxy.curation.folder import Summary, claim, finish, optional_table
from detoxy.curation.sentiment import SENTIMENTS, known_sentiments
from detoxy.datadir.attributes import read_attributes
from detoxy.datadir.categories import LABELS, MAJORITY, category_names, read_categories
from detoxy.datadir.directory import Utterance
from detoxy.datadir.split import TRIGGER_SET, speaker_of
from detoxy.datadir.tables import parse_segment
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.labelled import locate
from detoxy.preparation.own import find_sets
from detoxy.text.table import parse_seconds, write_rows


def _of_tables(folder: Path) -> dict[str, list[Utterance]]:
    """Tables give only the speakers that are in a row's name, and the durations of rows with times."""
    sets = {}
    for name, table in TABLES.items():
        if (folder / table).exists():
            sets[name] = [
                replace(
                    utterance,
                    id=row.name,
                    corpus=CORPORA[row.corpus].title if row.corpus in CORPORA else row.corpus,
                    duration=None if row.start is None or row.end is None else row.end - row.start,
                )
                for row, (utterance, _) in locate(read_tables([folder / table]), {}).items()
            ]
    return sets


def _of_directory(folder: Path) -> list[Utterance]:
    spans = optional_table(folder, "segments", parse_segment)
    seconds = {key: end - start for key, (_, start, end) in spans.items() if end is not None}
    seconds |= optional_table(folder, "utt2dur", parse_seconds)
    rows = [
        Utterance(row.id, row.speaker, None, row.label, row.corpus, None, seconds.get(row.id))
        for row in read_rows(folder)
    ]
    categories, attributes = read_categories(folder / LABELS), read_attributes(folder)
    attributes.pop("corpus", None)
    for at, row in enumerate(rows) if categories or attributes else ():
        own = {name: values[row.id] for name, values in attributes.items() if row.id in values}
        rows[at] = replace(row, categories=categories.get(row.id, {}), attributes=own)
    return rows


def _by_category(sets: Mapping[str, Sequence[Utterance]]) -> list[Summary]:
    """`positive` counts the rows with a share of at least a half. So does each set's column."""
    lines = []
    for name in category_names(row.categories for rows in sets.values() for row in rows):
        shares = {key: [row.categories[name] for row in sets[key] if name in row.categories] for key in sets}
        positive = {key: sum(share >= MAJORITY for share in own) for key, own in shares.items()}
        known = [share for own in shares.values() for share in own]
        line = {"category": name, "labelled": len(known), "positive": sum(positive.values())}
        lines.append(line | {"mean_share": round(fmean(known), 4)} | (positive if len(sets) > 1 else {}))
    return lines


def _by_attribute(rows: Sequence[Utterance]) -> list[Summary]:
    groups = Counter(group for row in rows for group in row.attributes.items())
    toxic = Counter(group for row in rows if row.label for group in row.attributes.items())
    return [
        {"attribute": name, "value": value, "utterances": count, "toxic": toxic[name, value]}
        for (name, value), count in sorted(groups.items())
    ]


def _line(name: str, rows: Sequence[Utterance], sentiments: Mapping[str, str]) -> Summary:
    """A figure that some row gives no value for is null."""
    toxic, speakers = sum(row.label or 0 for row in rows), set(map(speaker_of, rows))
    moods, seconds = Counter(sentiments.get(row.id) for row in rows), [row.duration for row in rows]
    return {
        "corpus": name,
        "utterances": len(rows),
        "toxic": toxic,
        "non_toxic": len(rows) - toxic,
        "speakers": None if None in speakers else len(speakers),
        **{each: None if moods[None] else moods[each] for each in SENTIMENTS},
        "hours": None if None in seconds else round(sum(filter(None, seconds)) / 3600, 4),
    }


def describe(folder: Path) -> Summary:
    """Of a data directory, a folder of sets, or a folder of label tables. Test-T is counted apart."""
    sentiments: dict[str, str] = {}
    sources: Counter[str] = Counter()
    if (folder / TABLES["train"]).exists():
        sets = _of_tables(folder)
    else:
        sets = {}
        for name, each in find_sets(folder).items():
            sets[name] = _of_directory(each)
            if name != TRIGGER_SET:
                values, origins = known_sentiments(each)
                sentiments |= values
                sources.update(origins.values())
    trigger = Counter(row.corpus or "" for row in sets.pop(TRIGGER_SET, []))
    rows = [row for members in sets.values() for row in members]
    corpora = defaultdict(list, {name: list[Utterance]() for name in trigger})
    for row in rows:
        corpora[row.corpus or ""].append(row)
    lines = [_line(name, corpora[name], sentiments) for name in sorted(corpora)]
    total = _line("Total", rows, sentiments)
    if trigger:
        lines = [line | {TRIGGER_SET: trigger[line["corpus"]]} for line in lines]
        total[TRIGGER_SET] = trigger.total()
    further = {"categories": _by_category(sets), "attributes": _by_attribute(rows)}
    return {"corpora": [*lines, total], "sentiment_from": dict(sorted(sources.items()))} | {
        kind: table for kind, table in further.items() if table
    }


def _write(name: str, tables: Summary, out: Path) -> None:
    sources = ", ".join(f"{source} {count}" for source, count in tables["sentiment_from"].items())
    page = [*markdown(tables["corpora"]), *(["", f"Sentiment from: {sources}."] if sources else [])]
    for kind in ("corpora", "categories", "attributes"):
        path = out / (f"{name}.csv" if kind == "corpora" else f"{name}.{kind}.csv")
        if lines := tables.get(kind):
            write_rows(path, list(lines[0]), (list(line.values()) for line in lines))
            page += [] if kind == "corpora" else ["", *markdown(lines)]
        else:
            path.unlink(missing_ok=True)
    write_lines(out / f"{name}.md", page)


def statistics(folders: Sequence[Path], out: Path | None) -> Summary:
    """A table for each folder, under the folder's name."""
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        raise UserError(
            "two of the folders have the same name, which their tables would share; give one at a time"
        )
    tables = {name: describe(folder) for name, folder in zip(names, folders, strict=True)}
    if out:
        claim(out, "stats", folders)
        for name, table in tables.items():
            _write(name, table, out)
        finish(out, "stats", {"tables": tables})
    return tables
