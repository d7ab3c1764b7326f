"""From annotators' votes to labels, with a list of what is left to adjudicate."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from detoxy.curation.answers import NO_VOTE, Survey
from detoxy.curation.category_votes import category_table, count_categories
from detoxy.curation.clips import clip_name
from detoxy.curation.exports import read_ballots
from detoxy.curation.folder import Summary, claim, finish, optional_table, read_speakers
from detoxy.curation.screen import estimate_missed
from detoxy.curation.sentiment import FROM_ANNOTATORS, SENTIMENTS
from detoxy.curation.sheets import read_decisions
from detoxy.curation.tally import Tally
from detoxy.datadir.categories import LABELS, format_share
from detoxy.datadir.columns import CATEGORY
from detoxy.datadir.directory import read_directory
from detoxy.datadir.subset import clear_directory, write_subset
from detoxy.errors import UserError
from detoxy.text.table import write_rows

log = logging.getLogger(__name__)

_UNDECIDED, _LABELS = "undecided.csv", "labels.csv"


class _Directory:
    """Finds the utterance that a file's name stands for."""

    def __init__(self, data: Path) -> None:
        self.data, self.ids = data, set(read_speakers(data))

    @cached_property
    def _by_clip(self) -> dict[str, str]:
        return {clip_name(key): key for key in self.ids}

    @cached_property
    def _by_source(self) -> dict[str, str]:
        """For recordings that were uploaded as they are."""
        files = {row.id: Path(row.source.location).name for row in read_directory(self.data) if row.source}
        uses = Counter(files.values())
        return {file: key for key, file in files.items() if uses[file] == 1}

    def identify(self, file: str) -> str:
        if (key := file.removesuffix(".wav")) in self.ids or (key := file) in self.ids:
            return key
        name = PureWindowsPath(file).name
        if found := self._by_clip.get(name) or self._by_source.get(name):
            return found
        raise UserError(
            f"{file!r} has a vote but is not in {self.data}; is that the directory that was annotated?"
        )


def vote(
    exports: Sequence[Path],
    survey: Survey,
    *,
    data: Path | None = None,
    out: Path | None = None,
    decisions: Path | None = None,
    panel: int | None = None,
    annotator_per_file: bool = False,
    soft: bool = False,
) -> Summary:
    """With `data`, `out` becomes a data directory of the rows that have a label.

    With `soft`, that label is written as the share of toxic votes, unless an adjudicator gave it.
    """
    directory = _Directory(data) if data else None
    identify = directory.identify if directory else str
    ruled = read_decisions(decisions, survey) if decisions else {}
    tally = Tally(read_ballots(exports, survey, annotator_per_file), identify, panel, survey.categories)
    if len(tally.annotators) == 1:
        log.warning(
            "All the votes are by %s, so they decide alone%s",
            tally.annotators[0],
            "; if each file is another person's, use --annotator-per-file" * (len(exports) > 1),
        )
    majority = tally.labels.tolist()
    labels = {key: majority[item] for key, item in tally.numbers.items() if majority[item] != NO_VOTE}
    if not directory and (stray := ruled.keys() - tally.numbers.keys()):
        raise UserError(f"{decisions} has a label for {min(stray)!r}, which is in no export")
    split = tally.shares().tolist() if soft else []
    shares = {key: split[tally.numbers[key]] for key in labels} if soft else {}
    decided = {identify(file): label for file, label in ruled.items()}
    labels |= decided
    stored = shares | decided if soft else labels
    categories, by_category = count_categories(tally, survey.categories, labels.keys())

    def file_of(key: str) -> str:
        return tally.files[tally.numbers[key]] if key in tally.numbers else clip_name(key)

    undecided = {}
    for key in sorted(key for key in (directory.ids if directory else tally.numbers) if key not in labels):
        item = tally.numbers.get(key)
        against, toxic = (0, 0) if item is None else tally.counts[item].tolist()
        reason = "unfinished" if item is None else tally.reason(item)
        undecided[key] = {
            "file": file_of(key),
            "reason": reason,
            "toxic_votes": toxic,
            "non_toxic_votes": against,
        }
    reasons = Counter(each["reason"] for each in undecided.values())
    summary = tally.agreement() | {
        "votes_expected": tally.panel,
        "labelled": len(labels),
        "toxic": sum(labels.values()),
        "decided_with_votes_missing": int(
            ((tally.labels != NO_VOTE) & (tally.counts.sum(1) < tally.seats)).sum()
        ),
        "adjudicated": len(ruled),
        "ties": reasons["tie"],
        "unfinished": reasons["unfinished"],
        "screening": estimate_missed(data, labels) if data else None,
        **by_category,
    }
    if out:
        claim(out, "vote", [data] if data else [])
        _write_undecided(out / _UNDECIDED, undecided, data, survey)
        if data:
            moods = tally.moods.tolist()
            voted = {
                key: SENTIMENTS[moods[item]] for key, item in tally.numbers.items() if moods[item] != NO_VOTE
            }
            (out / _LABELS).unlink(missing_ok=True)
            written = {key: format_share(stored[key]) for key in stored} if soft else labels
            tables: dict[str, Mapping[str, object]] = {"utt2label": written, FROM_ANNOTATORS: voted}
            if survey.categories:
                tables[LABELS] = category_table(data, categories)
            write_subset([data], out, labels.keys(), tables)
        else:
            clear_directory(out)
            names = [name for each in survey.categories for name in each.categories]
            write_rows(
                out / _LABELS,
                ("file", "label", *(CATEGORY + name for name in names)),
                ((key, stored[key], *map(categories.get(key, {}).get, names)) for key in sorted(stored)),
            )
        finish(out, "vote", summary)
    by_utterance: dict[str, Mapping[str, object]] = {"labels": labels}
    by_utterance |= {"shares": stored} if soft else {}
    by_utterance |= {"category_shares": categories} if survey.categories else {}
    by_file = {name: {file_of(key): each[key] for key in sorted(each)} for name, each in by_utterance.items()}
    return summary | {"undecided": list(undecided.values())} | by_file


def _write_undecided(path: Path, undecided: dict[str, Summary], data: Path | None, survey: Survey) -> None:
    if path.exists() and read_decisions(path, survey):
        raise UserError(
            f"{path} has been filled in, and would be replaced; move it, and name it with --decisions"
        )
    texts = optional_table(data, "text", str) if data and undecided else {}
    header = ("file", "reason", "toxic_votes", "non_toxic_votes", "text", "label")
    write_rows(path, header, ((*row.values(), texts.get(key), None) for key, row in undecided.items()))
