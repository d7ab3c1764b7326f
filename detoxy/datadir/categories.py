"""Labels beyond toxic or not, and a system's scores for them.

A line of `utt2categories` is `utt insult=0.67 threat=0`. A category that a line lacks is unknown for that
utterance, which is not the same as 0. Names with the same part before a colon, such as `kind:hate` and
`kind:neither`, are the exclusive classes of one label, and their values add up to 1.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from detoxy.datadir.tables import read_optional
from detoxy.files import write_lines
from detoxy.text.table import parse_share

# In a data directory, and beside a system's `scores`.
LABELS, SCORES = "utt2categories", "categories"
# A share of at least this counts as yes, where a metric needs yes or no.
MAJORITY = 0.5
# How far from 1 the classes of a label may add up, as shares such as 0.33 do.
_ROUNDING = 0.025

Categories = Mapping[str, float]


def parse_categories(value: str) -> dict[str, float]:
    categories: dict[str, float] = {}
    for pair in value.split():
        name, _, share = pair.rpartition("=")
        if not name or name in categories:
            raise ValueError(f"{pair!r} is not a new category with a value from 0 to 1, as in insult=0.67")
        categories[sys.intern(name)] = parse_share(share)
    return categories


def checked_classes(categories: Categories) -> Categories:
    """An utterance's labels, if the classes of each add up to 1. A system's scores need not."""
    for label, places in exclusive_classes(names := list(categories)).items():
        if abs((total := sum(categories[names[place]] for place in places)) - 1) > _ROUNDING:
            raise ValueError(f"the exclusive classes of {label} add up to {total:g}; expected 1")
    return categories


def parse_category_labels(value: str) -> Categories:
    return checked_classes(parse_categories(value))


def with_classes(categories: Categories, names: Iterable[str]) -> Categories:
    """An utterance that has one class of a label has its other classes among `names` too, at 0."""
    labels = exclusive_classes(list(categories))
    others = [name for name in names if ":" in name and name.partition(":")[0] in labels]
    return {**dict.fromkeys(others, 0.0), **categories} if others else categories


def format_share(share: float) -> str:
    return f"{share:.9g}"


def format_categories(categories: Categories) -> str:
    return " ".join(f"{name}={format_share(share)}" for name, share in categories.items())


def read_categories(path: Path) -> dict[str, dict[str, float]]:
    """Each utterance's categories. With no such file, there are none."""
    return read_optional(path, parse_categories)


def write_categories(path: Path, rows: Mapping[str, Categories]) -> None:
    write_lines(path, (f"{key} {format_categories(rows[key])}" for key in sorted(rows) if rows[key]))


def category_names(rows: Iterable[Categories]) -> list[str]:
    return sorted({name for row in rows for name in row})


def exclusive_classes(names: Sequence[str]) -> dict[str, list[int]]:
    """For each label of exclusive classes, the places of its classes among `names`."""
    labels: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        label, colon, _ = name.partition(":")
        if colon:
            labels.setdefault(label, []).append(place)
    return labels
