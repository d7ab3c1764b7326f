"""Dividing utterances among sets, by label and corpus, with sentences and speakers kept apart."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from detoxy.datadir.directory import UNKNOWN_SPEAKER, Utterance
from detoxy.datadir.partition import SplitRows, partition, whole_groups
from detoxy.errors import UserError
from detoxy.text.normalise import normalise

# The paper's.
SHARES = {"train": 70, "dev": 15, "test": 15}
TRIGGER_SET = "test_trigger"


def is_held_out(name: str) -> bool:
    """Test-T is not: the paper draws it from all the sets, train included."""
    return name not in ("train", TRIGGER_SET)


def main_test(sets: Iterable[str]) -> str:
    """The test set that is looked into most closely: `test`, or else the first of the further ones."""
    tests = (name for name in sets if is_held_out(name) and name != "dev")
    return min(tests, key=lambda name: (not name.startswith("test"), name), default="test")


def sentence_of(row: Utterance, language: str = "en") -> str | None:
    """Rows with nothing but event tags share the empty sentence: a text model cannot tell them apart."""
    return normalise(row.text, language) if row.text else None


def speaker_of(row: Utterance) -> str | None:
    return None if row.speaker.rpartition("_")[2] == UNKNOWN_SPEAKER else row.speaker


KEYS: dict[str, Callable[[Utterance], str | None]] = {"sentences": sentence_of, "speakers": speaker_of}


@dataclass(frozen=True)
class Split:
    sets: dict[str, list[Utterance]]
    # Of a strict split: the rows that would join two sets.
    left_out: list[Utterance]
    # For each kind that was to be kept apart, the rows outside the first set that share it with another set.
    overlap: dict[str, int]


def _numbers(keys: Iterable[Hashable]) -> list[int | None]:
    known: dict[Hashable, int] = {}
    return [None if key is None else known.setdefault(key, len(known)) for key in keys]


def split(
    utterances: Iterable[Utterance],
    shares: Mapping[str, float],
    seed: int,
    apart: Sequence[str] = ("sentences", "speakers"),
    *,
    held_out: Sequence[Utterance] = (),
    strict: bool = False,
    language: str = "en",
) -> Split:
    """Give each set about its share of each label and corpus. The order of `utterances` makes no difference.

    The first kind in `apart` is never on two sides. The second is kept apart as far as the shares allow or,
    if `strict`, wholly, by leaving rows out. `held_out` is not assigned, but counts as part of the last set.
    """
    rows, names = sorted(utterances, key=attrgetter("id")), list(shares)
    every, last = [*rows, *sorted(held_out, key=attrgetter("id"))], len(names) - 1
    key_of = KEYS | {"sentences": partial(sentence_of, language=language)}
    keys = [_numbers(map(key_of[kind], every)) for kind in apart]
    unknown: list[int | None] = [None] * len(every)
    first, groups = (*keys, unknown, unknown)[:2]
    blocks = [len(every) + at if key is None else key for at, key in enumerate(first)]
    pinned = dict.fromkeys(blocks[len(rows) :], last)
    placed = [(group, last) for group in groups[len(rows) :] if group is not None]
    blocks, groups = blocks[: len(rows)], groups[: len(rows)]
    if (count := len(set(blocks))) < len(names):
        kind = apart[0] if apart else "utterances"
        raise UserError(
            f"splitting into {', '.join(names)} takes at least {len(names)} {kind}, and there are {count}"
        )
    labels, sizes = [row.label or 0 for row in rows], list(shares.values())
    splits = partition(
        SplitRows(labels, [row.corpus for row in rows], blocks, groups, pinned, placed), sizes, seed
    )
    chosen = whole_groups(labels, groups, splits, sizes) if strict else {}
    kept = [
        at for at, group in enumerate(groups) if group is None or chosen.get(group, splits[at]) == splits[at]
    ]
    sets: dict[str, list[Utterance]] = {name: [] for name in names}
    for at in kept:
        sets[names[splits[at]]].append(rows[at])
    if empty := [name for name in names if not sets[name]]:
        raise UserError(f"{empty[0]} would be empty: there are too few {' and '.join(apart)} to keep apart")
    overlap = {kind: _overlap(key, splits, kept) for kind, key in zip(apart, keys, strict=True)}
    return Split(sets, [rows[at] for at in sorted(set(range(len(rows))).difference(kept))], overlap)


def _overlap(keys: Sequence[int | None], splits: Sequence[int], kept: Sequence[int]) -> int:
    seen: dict[int | None, int] = {}
    divided = {keys[at] for at in kept if seen.setdefault(keys[at], splits[at]) != splits[at]} - {None}
    return sum(splits[at] > 0 and keys[at] in divided for at in kept)
