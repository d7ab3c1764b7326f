"""Dropout that is cheap on a CPU, where PyTorch draws random numbers on one thread."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Each 64-bit draw decides four values."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and self.training and 0 < self.p < 1):
            return super().forward(input)
        draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= int(self.p * 2**16) - 2**15
        return input * kept / (1 - self.p)


def use_cheap_dropout(model: nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module) is nn.Dropout:
            model.set_submodule(name, Dropout(module.p).train(module.training))
