"""Choosing the rows that a text model learns from, and giving the rows of unlike sets the same categories."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cache

from detoxy.config.schema import Category, TextModel
from detoxy.datadir.categories import MAJORITY, Categories
from detoxy.preparation.sampling import draw
from detoxy.training.sentences import TextRow


@cache
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    choices = (r"\w*".join(map(re.escape, word.lower().split("*"))) for word in words)
    return re.compile(rf"\b(?:{'|'.join(choices)})\b")


def _share(row: TextRow, name: str, category: Category) -> float | None:
    if name in row.categories:
        return row.categories[name]
    if shares := [row.categories[source] for source in category.sources if source in row.categories]:
        return max(shares)
    if category.words:
        return float(bool(_pattern(tuple(category.words)).search(row.text)))
    return 0.0 if category.toxic and not row.label else None


def _categories(row: TextRow, wanted: Mapping[str, Category]) -> Categories:
    shares = {name: _share(row, name, category) for name, category in wanted.items()}
    return {name: share for name, share in shares.items() if share is not None}


def select(rows: Sequence[TextRow], config: TextModel, barred: Container[str] = ()) -> list[TextRow]:
    """Those that are neither too long nor `barred`, with the categories that the model is to have."""
    most = config.select.max_words
    kept = [row for row in rows if row.text not in barred and (not most or len(row.text.split()) <= most)]
    if not config.categories:
        return kept
    return [row._replace(categories=_categories(row, config.categories)) for row in kept]


def most_telling(rows: Sequence[TextRow], limit: int | None) -> list[TextRow]:
    """At most `limit` rows, in their order. Each combination of labels takes its turn.

    Most harmless rows teach little, so those with a word that is typical of the toxic rows come first.
    """
    if limit is None or len(rows) <= limit:
        return list(rows)
    every = Counter(word for row in rows for word in set(row.text.split()))
    toxic = Counter(word for row in rows if row.label >= MAJORITY for word in set(row.text.split()))

    def priority(place: int) -> tuple[float, float]:
        row = rows[place]
        words = row.text.split() if row.label < MAJORITY else []
        # The 2 keeps a word that was seen once or twice from counting as typical.
        return -max((toxic[word] / (every[word] + 2) for word in words), default=0), draw("row", row.text)

    kinds: dict[object, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        present = frozenset(name for name, share in row.categories.items() if share >= MAJORITY)
        kinds[row.label >= MAJORITY, present].append(place)
    turns = sorted(turn for places in kinds.values() for turn in enumerate(sorted(places, key=priority)))
    return [rows[place] for place in sorted(place for _, place in turns[:limit])]
