"""Running a model over a set."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from detoxy.models.device import Device
from detoxy.progress import progress
from detoxy.training.examples import Examples

# Frames or tokens in one pass. On a CPU, more gains nothing and falls out of the cache.
_BUDGET = {"cpu": 512, "cuda": 16384}


def fetch(examples: Examples, indexes: list[int], device: Device) -> list[Tensor]:
    return [examples.load(index).to(device.where, non_blocking=True) for index in indexes]


@torch.no_grad()
def infer(
    function: Callable[[list[Tensor]], Tensor], examples: Examples, device: Device, title: str
) -> Tensor:
    """`function` of each example, in the examples' own order, on the CPU."""
    groups = list(examples.passes(range(len(examples)), _BUDGET[device.where.type]))

    def outputs() -> Iterator[Tensor]:
        for group in progress(groups, title):
            yield function(fetch(examples, group, device)).float().cpu()

    # One autocast for the whole set, so that each weight is cast once.
    with device.autocast():
        shuffled = torch.cat(list(outputs()))
    return shuffled[torch.tensor([index for group in groups for index in group]).argsort()]
