"""Dropout that is cheap on a CPU, where PyTorch draws random numbers on one thread."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn


def _kept(draws: NDArray[np.integer], shape: torch.Size, rate: float) -> Tensor:
    """Ones and zeros, as bytes: PyTorch is slow at booleans. Each 64-bit draw decides four values."""
    kept = draws.view(np.int16)[: shape.numel()] >= int(rate * 2**16) - 2**15
    return torch.from_numpy(kept.view(np.uint8)).view(shape)


def draw_many(shape: torch.Size, rate: float) -> Tensor:
    """What dropout keeps of a large tensor. The generator is twice as fast as PyTorch's, which seeds it."""
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    return _kept(generator.random_raw((shape.numel() + 3) // 4), shape, rate)


class Dropout(nn.Dropout):
    def _is_cheap(self, values: Tensor) -> bool:
        return values.is_cpu and self.training and 0 < self.p < 1

    def _draw(self, values: Tensor) -> Tensor:
        draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        return _kept(draws.numpy(), values.shape, self.p)

    def forward(self, input: Tensor) -> Tensor:
        if not self._is_cheap(input):
            return super().forward(input)
        return (input * self._draw(input)).mul_(1 / (1 - self.p))

    def add(self, residual: Tensor, values: Tensor) -> Tensor:
        """`residual` plus the dropout of `values`."""
        if not self._is_cheap(values):
            return residual + super().forward(values)
        return torch.add(residual, values * self._draw(values), alpha=1 / (1 - self.p))


def use_cheap_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
