"""From a clip's frames to one row, by name."""

import math

import torch
from torch import Tensor, nn

_ATTENTION_WIDTH = 128


class Pooling(nn.Module):
    """The mean. Any pooling takes `values` and the `frames` that they come from, both with a row a frame."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, values: Tensor, frames: Tensor) -> Tensor:
        return values.mean(0)


class AttentionPooling(Pooling):
    """A mean with weights that a small network reads from the frames."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.scorer = nn.Sequential(
            nn.Linear(width, _ATTENTION_WIDTH), nn.Tanh(), nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        )

    def forward(self, values: Tensor, frames: Tensor) -> Tensor:
        return (torch.softmax(self.scorer(frames), 0) * values).sum(0)


class LogSumExpPooling(Pooling):
    """A soft maximum. Less the log of the length, so that a clip said twice has the same value."""

    def forward(self, values: Tensor, frames: Tensor) -> Tensor:
        return values.logsumexp(0) - math.log(len(values))


POOLINGS = {"mean": Pooling, "attention": AttentionPooling, "logsumexp": LogSumExpPooling}
