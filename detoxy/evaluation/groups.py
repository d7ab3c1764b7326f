"""Who is misjudged: rows put into groups by an attribute, and each group's rates of error.

Groups are often small, and a bootstrap of a few rows, or of rows with no error, claims far too much. So
the intervals here are score intervals, on as many independent rows as the group is worth.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from detoxy.evaluation.measure import Metrics, Truth
from detoxy.evaluation.metrics import Counts, Mask
from detoxy.evaluation.resampling import Interval

# Past this many values, the rarest are pooled.
MOST_GROUPS = 20
# An attribute with more distinct numbers than this is cut at their quartiles.
MOST_NUMBERS = 10
NOT_GIVEN, _RARER = "(not given)", " rarer values)"
# Of flagged rows, and of the others.
_ENOUGH_SENTENCES = 20
_Z = 1.959963984540054


def _number(value: str) -> float | None:
    try:
        number = float(value.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _ranges(numbers: Mapping[str, float], counts: Mapping[str, int]) -> dict[str, str]:
    """The quarter of the rows that each value is in, named after its least and greatest values."""
    ordered = sorted(numbers, key=numbers.__getitem__)
    values = [numbers[each] for each in ordered]
    rows = np.repeat(values, [counts[each] for each in ordered])
    places = np.searchsorted(np.quantile(rows, [0.25, 0.5, 0.75], method="lower"), values)
    names: dict[str, str] = {}
    for place in np.unique(places):
        members = [ordered[at] for at in np.flatnonzero(places == place)]
        names |= dict.fromkeys(members, " to ".join(dict.fromkeys((members[0], members[-1]))))
    return names


def is_remainder(group: str) -> bool:
    """Whether a group is only what is left over, and so has nothing in common."""
    return group == NOT_GIVEN or group.endswith(_RARER)


def assign_groups(values: Sequence[str | None]) -> dict[str, Mask]:
    """The rows of each group: numbers in their order, words by size, and then what is left over."""
    counts = Counter(value for value in values if value)
    numbers = {value: number for value in counts if (number := _number(value)) is not None}
    # "Female" and "female", or 3 and 3.0, are one value, in its commoner spelling.
    spellings: dict[str | float, str] = {}
    names = {
        value: spellings.setdefault(numbers.get(value, value.casefold()), value)
        for value in sorted(counts, key=lambda value: (-counts[value], value))
    }
    if len(set(numbers.values())) > MOST_NUMBERS:
        names |= _ranges(numbers, counts)
    sizes = Counter(names[value] for value in counts.elements())
    kept = sorted(sizes, key=lambda name: (-sizes[name], name))
    if len(kept) > MOST_GROUPS:
        # An attribute that differs for every row, such as a file's name, has no group worth showing.
        kept = [name for name in kept[: MOST_GROUPS - 1] if sizes[name] > 1]
    starts = {names[value]: number for value, number in numbers.items()}
    kept.sort(key=lambda name: starts.get(name, math.inf))
    places = {name: place for place, name in enumerate(kept)}
    found = np.array([places.get(names[value], len(kept)) if value else len(kept) + 1 for value in values])
    titles = [*kept, f"({len(sizes) - len(kept):,}{_RARER}", NOT_GIVEN]
    groups: dict[str, Mask] = {}
    for place in np.unique(found):
        groups[titles[place]] = groups.get(titles[place], False) | (found == place)
    return groups


def _variance(events: Counts, trials: Counts, clusters: Counts) -> float:
    """Of the sum of `events`, if only whole clusters are independent. One cluster cannot show it."""
    numbers = np.unique(clusters, return_inverse=True)[1]
    residuals = np.bincount(numbers, events - trials * events.sum() / trials.sum())
    return float(residuals @ residuals) * len(residuals) / (len(residuals) - 1) if len(residuals) > 1 else 0.0


def _share(flagged: Mask, sentences: Counts, speakers: Counts) -> tuple[float | None, Interval]:
    """Wilson's interval, with the correction for continuity."""
    if not (count := len(flagged)):
        return None, None
    share = float(flagged.mean())
    size = float(count)
    if min(len(np.unique(sentences[part])) for part in (flagged, ~flagged)) < _ENOUGH_SENTENCES:
        # Too few to show how far the readings of a sentence go together, so they are taken to go wholly.
        size = count**2 / float((np.unique(sentences, return_counts=True)[1] ** 2).sum())
    for clusters in (sentences, speakers):
        if variance := _variance(flagged.astype(np.int64), np.ones(count, np.int64), clusters):
            size = min(size, count**2 * share * (1 - share) / variance)

    def lower(hits: float) -> float:
        hits = max(hits - 0.5, 0)
        root = math.sqrt(hits * (size - hits) / size + _Z**2 / 4)
        return (hits + _Z**2 / 2 - _Z * root) / (size + _Z**2) if hits else 0.0

    return share, [lower(share * size), 1 - lower((1 - share) * size)]


def _dispersion(errors: Counts, words: Counts, clusters: Counts) -> float:
    """How many times more the errors vary than they would if each came alone."""
    return _variance(errors, words, clusters) / errors.sum() if errors.any() and words.any() else 1.0


def _word_error_rate(errors: Counts, words: Counts, dispersion: float) -> tuple[float | None, Interval]:
    """The score interval of a count, with the correction for continuity. A WER may be above 1."""
    if not words.any():
        return None, None
    count, scale = errors.sum() / dispersion, dispersion / words.sum()

    def end(seen: float, sign: int) -> float:
        return (
            float(scale * (seen + _Z**2 / 2 + sign * _Z * math.sqrt(seen + _Z**2 / 4))) if seen > 0 else 0.0
        )

    return float(errors.sum() / words.sum()), [end(count - 0.5, -1), end(count + 0.5, 1)]


def measure_groups(
    truth: Truth, groups: Mapping[str, Mask], speakers: Counts, flagged: Mask, scored: Mask
) -> dict[str, Metrics]:
    """`speakers` numbers the speaker of each row. An unknown one has a negative number of its own."""

    def on(rows: Mask) -> Metrics:
        found = {
            key: _share(flagged[part], truth.units[part], speakers[part])
            for key, label in (("false_positive_rate", 0), ("recall", 1))
            for part in [rows & (truth.labels == label)]
        }
        return {
            "n": int(rows.sum()),
            "toxic": int(truth.labels[rows].sum()),
            "speakers": len(np.unique(speakers[rows])) if (speakers[rows] >= 0).all() else None,
            **{key: value for key, (value, _) in found.items()},
            "intervals": {key: ends for key, (_, ends) in found.items()},
        }

    return {name: on(rows & scored) for name, rows in groups.items()}


def word_errors_by_group(
    truth: Truth, groups: Mapping[str, Mask], speakers: Counts, errors: Counts, words: Counts
) -> dict[str, tuple[float | None, Interval]]:
    """The WER of each group, and its interval. A row that was not transcribed has no words or errors."""
    used = (errors + words) > 0
    # Errors come in bursts. A small group cannot show how large they are, so the whole set gives the least.
    least = max(_dispersion(errors[used], words[used], truth.units[used]), 1.0)
    found = {}
    for name, members in groups.items():
        rows = members & used
        own = (_dispersion(errors[rows], words[rows], each[rows]) for each in (truth.units, speakers))
        found[name] = _word_error_rate(errors[rows], words[rows], max(least, *own))
    return found
