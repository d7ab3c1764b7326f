"""Trigger terms: the words that mark toxic rows, and so tempt a classifier to flag every use of them."""

import math
from collections import Counter
from collections.abc import Iterable

from detoxy.text.normalise import normalise

# One-sided, and strict because thousands of words are tried.
_Z = 3.09


def mine_triggers(
    texts: Iterable[str],
    labels: Iterable[int],
    limit: int | None = 100,
    min_count: int = 3,
    normalised: bool = False,
    min_share: float = 0.0,
    language: str = "en",
) -> list[str]:
    """Normalised words whose sentences are toxic far more often than others, the surest first.

    A word counts once for each distinct sentence, or one that fifty people read would make triggers of
    all its words. It must be in `min_count` toxic sentences, which are at least `min_share` of its own,
    and the lower end of Wilson's interval for that share must be above the share among all sentences.
    With `normalised`, the texts have been through `normalise` already, which is most of the work.
    """
    seen: tuple[set[str], set[str]] = set(), set()
    for text, label in zip(texts, labels, strict=True):
        seen[label].add(text)
    harmless, toxic = seen if normalised else ({normalise(text, language) for text in each} for each in seen)
    in_toxic = Counter(word for sentence in toxic for word in set(sentence.split()))
    candidates = {word for word, count in in_toxic.items() if count >= min_count}
    in_harmless = Counter(word for sentence in harmless for word in candidates.intersection(sentence.split()))
    base = len(toxic) / max(len(toxic) + len(harmless), 1)
    # Halfway from the base rate to certainty on a balanced set, but within reach where toxic rows are rare.
    floor = max(min((1 + base) / 2, 3 * base), min_share)
    ranked = []
    for word in candidates:
        total = in_toxic[word] + in_harmless[word]
        if in_toxic[word] / total >= floor and (bound := _lower_bound(in_toxic[word], total)) > base:
            ranked.append((-bound, word))
    return [word for _, word in sorted(ranked)[:limit]]


def _lower_bound(hits: int, total: int) -> float:
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return (hits + _Z**2 / 2 - spread) / (total + _Z**2)
