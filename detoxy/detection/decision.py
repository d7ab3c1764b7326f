"""From a model's calibrated probabilities to what a segment or a recording says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from detoxy.detection.results import Segment, rounded
from detoxy.models.text_scorer import Probabilities


class Decided(TypedDict):
    """The fields that a segment and a result have in common."""

    score: float
    toxic: bool
    categories: dict[str, float] | None
    detected: list[str] | None


@dataclass(frozen=True)
class Thresholds:
    """A score above its threshold is toxic, or has its category detected."""

    toxic: float
    # In the order of the model's outputs.
    categories: Mapping[str, float] = field(default_factory=dict)

    def decide(self, row: Probabilities) -> Decided:
        score, *others = map(rounded, row)
        categories = dict(zip(self.categories, others, strict=True))
        detected = [name for name, value in categories.items() if value > self.categories[name]]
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
