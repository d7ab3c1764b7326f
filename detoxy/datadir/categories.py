"""Labels beyond toxic or not, and a system's scores for them.

A line of `utt2categories` is `utt insult=0.67 threat=0`. A category that a line lacks is unknown for that
utterance, which is not the same as 0. Names with the same part before a colon, such as `kind:hate` and
`kind:neither`, are the exclusive classes of one label, and their values add up to 1.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from detoxy.datadir.tables import read_optional
from detoxy.files import write_lines

# In a data directory, and beside a system's `scores`.
LABELS, SCORES = "utt2categories", "categories"
# A share of at least this counts as yes, where a metric needs yes or no.
MAJORITY = 0.5

Categories = Mapping[str, float]


def parse_categories(value: str) -> dict[str, float]:
    categories: dict[str, float] = {}
    for pair in value.split():
        name, _, share = pair.rpartition("=")
        if not name or name in categories or not 0 <= float(share) <= 1:
            raise ValueError(f"{pair!r} is not a new category with a value from 0 to 1, as in insult=0.67")
        categories[name] = float(share)
    return categories


def format_categories(categories: Categories) -> str:
    return " ".join(f"{name}={share:.9g}" for name, share in categories.items())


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
