"""Running a model over a set."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from detoxy.models.device import Device
from detoxy.models.examples import Examples
from detoxy.models.memory import PassLimit
from detoxy.parallel import ahead
from detoxy.progress import progress

# Frames or tokens in one pass. On a CPU, more gains nothing and falls out of the cache.
BUDGET_ON_CPU, _BUDGET_PER_GB = 512, 1024


def pass_limit() -> PassLimit:
    return PassLimit("frames or tokens", "cut the longest utterances into shorter ones")


def feed(
    examples: Examples, groups: list[list[int]], device: Device, title: str | None
) -> Iterator[list[Tensor]]:
    """Each group's examples, on the device. For a GPU they are read ahead, into pinned memory."""

    def load(group: list[int]) -> list[Tensor]:
        return [examples.load(index) for index in group]

    def load_pinned(group: list[int]) -> list[Tensor]:
        with torch.cuda.device(device.where):
            return [tensor if tensor.is_cuda else tensor.pin_memory() for tensor in load(group)]

    on_gpu = device.where.type == "cuda"
    loaded = ahead(load_pinned, groups, workers=1, depth=4) if on_gpu else map(load, groups)
    if title:
        is_leader = not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0
        loaded = iter(progress(loaded, title, len(groups), in_logs=is_leader))
    for tensors in loaded:
        yield [tensor.to(device.where, non_blocking=True) for tensor in tensors]


@torch.no_grad()
def infer(
    function: Callable[[list[Tensor]], Tensor],
    examples: Examples,
    device: Device,
    title: str | None,
    on_cpu: int = BUDGET_ON_CPU,
) -> Tensor:
    """`function` of each example, in the examples' own order, on the CPU. With no `title`, in silence."""
    budget = device.budget(on_cpu, _BUDGET_PER_GB)
    groups = list(examples.passes(range(len(examples)), budget))
    limit = pass_limit()

    def in_passes(inputs: list[Tensor], group: list[int]) -> Tensor:
        outputs, sizes = [], [examples.sizes[index] for index in group]
        for run in limit.split(len(sizes), sizes[-1]):
            with limit.watch(len(sizes[run]), sizes[run][-1]):
                outputs.append(function(inputs[run]).float())
        return torch.cat(outputs)

    # One autocast for the whole set, so that each weight is cast once.
    with device.autocast():
        fed = zip(feed(examples, groups, device, title), groups, strict=True)
        shuffled = torch.cat([limit.retry(partial(in_passes, *each)) for each in fed]).cpu()
    return shuffled[torch.tensor([index for group in groups for index in group]).argsort()]
