"""Running a model over a set."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from detoxy.files import Shard, atomic, pending_parts
from detoxy.models.device import Device
from detoxy.parallel import ahead
from detoxy.progress import progress
from detoxy.training import ranks
from detoxy.training.examples import Examples
from detoxy.training.memory import PassLimit

# Frames or tokens in one pass. On a CPU, more gains nothing and falls out of the cache.
_BUDGET_ON_CPU, _BUDGET_ON_GPU = 512, 16384


def pass_limit() -> PassLimit:
    return PassLimit("frames or tokens", "cut the longest utterances into shorter ones")


def feed(examples: Examples, groups: list[list[int]], device: Device, title: str) -> Iterator[list[Tensor]]:
    """Each group's examples, on the device. For a GPU they are read ahead, into pinned memory."""

    def load(group: list[int]) -> list[Tensor]:
        return [examples.load(index) for index in group]

    def load_pinned(group: list[int]) -> list[Tensor]:
        with torch.cuda.device(device.where):
            return [tensor if tensor.is_cuda else tensor.pin_memory() for tensor in load(group)]

    on_gpu = device.where.type == "cuda"
    loaded = ahead(load_pinned, groups, workers=1, depth=4) if on_gpu else map(load, groups)
    for tensors in progress(loaded, title, len(groups), in_logs=ranks.is_leader()):
        yield [tensor.to(device.where, non_blocking=True) for tensor in tensors]


@torch.no_grad()
def infer(
    function: Callable[[list[Tensor]], Tensor], examples: Examples, device: Device, title: str
) -> Tensor:
    """`function` of each example, in the examples' own order, on the CPU."""
    budget = _BUDGET_ON_CPU if device.where.type == "cpu" else _BUDGET_ON_GPU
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


def infer_together(
    function: Callable[[list[Tensor]], Tensor], examples: Examples, device: Device, title: str
) -> Tensor:
    """`infer`, with the examples dealt out among the ranks. Each gets the whole result."""
    shares = [range(rank, len(examples), ranks.count()) for rank in range(ranks.count())]
    own = shares[ranks.rank()]
    parts = ranks.gather(infer(function, examples.subset(own), device, title) if own else None)
    dealt = torch.cat([part for part in parts if part is not None])
    return dealt[torch.tensor([index for share in shares for index in share]).argsort()]


def infer_in_parts(
    function: Callable[[list[Tensor]], Tensor], examples: Examples, device: Device, folder: Path
) -> Tensor:
    """`infer`, for work that may take hours: what is done is kept in `folder`, and survives a kill."""
    for part, indexes in pending_parts(range(len(examples)), folder, Shard()):
        title = f"clips {indexes[0] + 1} to {indexes[-1] + 1} of {len(examples)}"
        outputs = infer(function, examples.subset(indexes), device, title)
        with atomic(part) as scratch:
            save_file({"outputs": outputs}, scratch)
    return torch.cat([load_file(part)["outputs"] for part in sorted(folder.glob("*.part"))])
