"""From a model's calibrated probabilities to what a segment or a recording says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from detoxy.datadir.categories import exclusive_classes
from detoxy.detection.results import Segment, rounded
from detoxy.models.text_scorer import Probabilities


class Decided(TypedDict):
    """The fields that a segment and a result have in common."""

    score: float
    toxic: bool
    categories: dict[str, float] | None
    detected: list[str] | None


def detectable(scores: Probabilities, categories: Sequence[str]) -> NDArray[np.bool_]:
    """For rows with a score for each category, false at each exclusive class but its label's likeliest."""
    allowed = np.ones(scores.shape, bool)
    for places in exclusive_classes(categories).values():
        allowed[:, places] = scores[:, places].argmax(1)[:, None] == np.arange(len(places))
    return allowed


@dataclass(frozen=True)
class Thresholds:
    """A score above its threshold is toxic, or has its category detected."""

    toxic: float
    # In the order of the model's outputs.
    categories: Mapping[str, float] = field(default_factory=dict)

    def decide(self, row: Probabilities) -> Decided:
        score, *others = map(rounded, row)
        categories = dict(zip(self.categories, others, strict=True))
        (allowed,) = detectable(np.array([others]), list(categories))
        detected = [
            name for name in compress(categories, allowed) if categories[name] > self.categories[name]
        ]
        return Decided(
            score=score,
            toxic=score > self.toxic,
            categories=categories or None,
            detected=detected if categories else None,
        )

    def rows(self, segments: list[Segment]) -> Probabilities:
        """The probabilities from which these were decided."""
        rows = [[each.score, *(each.categories or {}).values()] for each in segments]
        return np.reshape(rows, (len(segments), 1 + len(self.categories)))
