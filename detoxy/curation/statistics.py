"""The paper's tables: a data set by corpus."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.tables import read_tables
from detoxy.curation.dataset import read_rows
from detoxy.curation.display import markdown
from detoxy.curation.folder import Summary, claim, finish, optional_table
from detoxy.curation.sentiment import SENTIMENTS, known_sentiments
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
    return [
        Utterance(row.id, row.speaker, None, row.label, row.corpus, None, seconds.get(row.id))
        for row in read_rows(folder)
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
    return {"corpora": [*lines, total], "sentiment_from": dict(sorted(sources.items()))}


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
            lines = table["corpora"]
            write_rows(out / f"{name}.csv", list(lines[0]), (list(line.values()) for line in lines))
            sources = ", ".join(f"{source} {count}" for source, count in table["sentiment_from"].items())
            write_lines(
                out / f"{name}.md",
                [*markdown(lines), *(["", f"Sentiment from: {sources}."] if sources else [])],
            )
        finish(out, "stats", {"tables": tables})
    return tables
