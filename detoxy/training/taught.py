"""Learning from what a text teacher has labelled, beside the labelled set."""

import torch

from detoxy.models.examples import Examples
from detoxy.training.trainer import Labelled


def with_lessons(train: Labelled, lessons: Labelled, weight: float) -> Labelled:
    """Each row of `lessons` counts `weight` times as much as one of `train`."""
    weights = torch.cat([torch.ones(len(train.examples)), torch.full([len(lessons.examples)], float(weight))])
    examples = Examples.joined([train.examples, lessons.examples])
    return Labelled(examples, torch.cat([train.targets, lessons.targets]), weights / weights.mean())
