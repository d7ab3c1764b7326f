"""The sets of a data set: train, dev and test, and the trigger set."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from detoxy.curation.folder import (
    Summary,
    claim,
    finish,
    optional_table,
    read_corpora,
    read_labels,
    read_speakers,
    read_summary,
)
from detoxy.datadir.categories import LABELS, MAJORITY, category_names, read_categories
from detoxy.datadir.directory import Utterance
from detoxy.datadir.split import KEYS, SHARES, TRIGGER_SET, split
from detoxy.datadir.subset import clear_directory, write_subset
from detoxy.errors import UserError
from detoxy.evaluation.triggers import mine_triggers
from detoxy.files import remove
from detoxy.text.normalise import normalise, tokens
from detoxy.text.saved import read_saved
from detoxy.text.table import write_rows

log = logging.getLogger(__name__)

# The kinds that are kept apart, the first of them always.
APART = {
    "both": ["sentences", "speakers"],
    "sentences": ["sentences", "speakers"],
    "speakers": ["speakers", "sentences"],
    "none": [],
}
_TERMS = "terms.csv"


def read_rows(data: Path) -> list[Utterance]:
    """Labelled utterances, without their audio."""
    speakers, texts, corpus_of = read_speakers(data), optional_table(data, "text", str), read_corpora(data)
    return [
        Utterance(key, speakers[key], texts.get(key), label, corpus_of(key))
        for key, label in read_labels(data, speakers).items()
    ]


def _warn_of_rare_categories(data: Path, sets: Mapping[str, Sequence[Utterance]]) -> None:
    categories = read_categories(data / LABELS)
    names = category_names(categories.values())
    for name, rows in sets.items() if names else ():
        found = {
            each for row in rows for each, share in categories.get(row.id, {}).items() if share >= MAJORITY
        }
        if absent := [each for each in names if each not in found]:
            log.warning(
                "%s has no example of %s; try another --seed, or annotate more", name, ", ".join(absent)
            )


def split_directory(data: Path, out: Path, shares: Sequence[float], apart: str, seed: int) -> Summary:
    rows = read_rows(data)
    assigned = split(rows, dict(zip(SHARES, shares, strict=True)), seed, APART[apart], strict=apart == "both")
    claim(out, "split", [data, data.parent])
    # Terms and rows that were held out of the old training set say nothing about the new one.
    remove(out / TRIGGER_SET)
    for name in SHARES:
        clear_directory(out / name)
    sets = []
    for name, members in assigned.sets.items():
        write_subset([data], out / name, {row.id for row in members})
        toxic, share = (
            sum(row.label or 0 for row in members),
            len(members) / (len(rows) - len(assigned.left_out)),
        )
        sets.append({"set": name, "utterances": len(members), "toxic": toxic, "share": share})
        if toxic in (0, len(members)):
            log.warning("%s has only one label, so its scores will say little", name)
    _warn_of_rare_categories(data, assigned.sets)
    if assigned.left_out:
        log.warning(
            "%d of %d utterances are left out to keep speakers apart; --apart sentences keeps them",
            len(assigned.left_out),
            len(rows),
        )
    left_out = {row.id: "its sentence is in one set and its speaker in another" for row in assigned.left_out}
    return finish(
        out, "split", {"sets": sets, "apart": apart, "seed": seed, "overlap": assigned.overlap}, left_out
    )


def read_terms(path: Path) -> list[str]:
    """A word or phrase on each line."""
    terms = []
    for number, line in enumerate(map(str.strip, read_saved(path)), 1):
        if not line or line.startswith("#"):
            continue
        if any(mark in line.strip(",;\t") for mark in ",;\t|*"):
            raise UserError(f"{path}, line {number}: expected one word or phrase, with no wildcard")
        terms.append(normalise(line))
    if not (terms := list(dict.fromkeys(filter(None, terms)))):
        raise UserError(f"{path} has no term; expected a word or phrase on each line")
    return terms


def _terms_in(sentence: str, terms: Mapping[tuple[str, ...], str], lengths: Iterable[int]) -> set[str]:
    """`terms` are keyed by their tokens, so that they are found in scripts with no spaces too."""
    words = tokens(sentence)
    runs = (tuple(words[at : at + size]) for size in lengths for at in range(len(words)))
    return {terms[run] for run in runs if run in terms}


def trigger_set(dataset: Path, pool: Path | None, terms_file: Path | None, most_terms: int) -> Summary:
    """Non-toxic rows of test and of `pool` that have a term, and nothing in common with train or dev."""
    if (apart := read_summary(dataset).get("apart")) not in APART:
        raise UserError(f"{dataset} was not made by `detoxy curate split`")
    train = read_rows(dataset / "train")
    if terms_file:
        terms = read_terms(terms_file)
    else:
        terms = mine_triggers(
            (row.text or "" for row in train), (row.label or 0 for row in train), most_terms
        )
    used = [*train, *read_rows(dataset / "dev")]
    kinds = ["sentences", *(["speakers"] if apart in ("both", "speakers") else [])]
    seen = {kind: set(map(KEYS[kind], used)) - {None} for kind in kinds}
    ids = {row.id for row in used}
    sources = [dataset / "test", *([pool] if pool else [])]
    rows = {row.id: row for folder in reversed(sources) for row in read_rows(folder) if row.id not in ids}

    wanted = {tuple(tokens(term)): term for term in terms}
    lengths = set(map(len, wanted))
    chosen, left_out, counts = set(), {}, Counter[str]()
    for key, row in rows.items():
        if row.label or not (found := _terms_in(normalise(row.text or ""), wanted, lengths)):
            continue
        if shared := [kind for kind in kinds if KEYS[kind](row) in seen[kind]]:
            left_out[key] = f"its {shared[0].removesuffix('s')} is in train or dev"
        else:
            chosen.add(key)
            counts.update(found)
    out = dataset / TRIGGER_SET
    summary = {"terms": len(terms), "terms_from": str(terms_file or "train"), "utterances": len(chosen)}
    claim(out, "triggers", sources)
    if not chosen:
        remove(out)
        cause = (
            "No held-out non-toxic utterance has a term" if terms else "No word marks the toxic rows of train"
        )
        log.warning("%s, so there is no trigger set", cause)
        return {**summary, "left_out": len(left_out)}
    write_subset(sources, out, chosen)
    write_rows(out / _TERMS, ("term", "utterances"), ((term, counts[term]) for term in terms))
    return finish(out, "triggers", summary, left_out)
