"""Running a model over a set in several ranks, or in parts that survive a kill."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from detoxy.files import Shard, atomic, pending_parts
from detoxy.models.device import Device
from detoxy.models.examples import Examples
from detoxy.models.inference import infer
from detoxy.training import ranks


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
