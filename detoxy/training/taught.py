"""Learning from what a text teacher has labelled and marked, beside the labelled set."""

from collections.abc import Sequence

import torch
from torch import Tensor

from detoxy.datadir.marks import ClipMarks
from detoxy.models.examples import Examples
from detoxy.training.targets import build_targets
from detoxy.training.trainer import Labelled


def _crop(frames: Tensor, spans: list[list[float]], inside: bool) -> Tensor:
    middles = (torch.arange(len(frames)) + 0.5)[:, None] / len(frames)
    starts, ends = torch.tensor(spans).T
    return frames[((starts <= middles) & (middles < ends)).any(1) == inside]


def marked_parts(
    ids: Sequence[str], clips: Examples, marks: Sequence[ClipMarks], categories: Sequence[str]
) -> Labelled:
    """Two further examples for a marked clip: the frames of the words to blame, and all the others.

    The others come from an encoder that has heard those words, so they teach a model where to listen.
    """
    places = {key: at for at, key in enumerate(ids)}
    parts = [
        (places[each.id], each.spans, inside, share)
        for each in marks
        if len(_crop(frames := clips.load(places[each.id]), each.spans, True)) not in (0, len(frames))
        for inside, share in ((True, each.inside), (False, each.outside))
        if share is not None
    ]

    def load(index: int) -> Tensor:
        place, spans, inside, _ = parts[index]
        return _crop(clips.load(place), spans, inside)

    examples = Examples([clips.sizes[place] for place, *_ in parts], load)
    return Labelled(examples, build_targets(((share, {}) for *_, share in parts), categories))


def with_lessons(train: Labelled, lessons: Sequence[Labelled], weight: float) -> Labelled:
    """Each row of `lessons` counts `weight` times as much as one of `train`."""
    parts = [train, *lessons]
    weights = torch.full([sum(len(each.examples) for each in parts)], float(weight))
    weights[: len(train.examples)] = 1
    examples = Examples.joined([each.examples for each in parts])
    return Labelled(examples, torch.cat([each.targets for each in parts]), weights / weights.mean())
