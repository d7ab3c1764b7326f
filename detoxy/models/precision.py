"""Autocast on any device. PyTorch's own refuses one that has none, such as `meta`, even to turn it off."""

from contextlib import AbstractContextManager, nullcontext

import torch


def autocast(where: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    """Matrix products in `dtype`. With fp32, an outer autocast is turned off."""
    if not torch.amp.is_autocast_available(where.type):
        return nullcontext()
    return torch.autocast(where.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def is_autocast(where: torch.device) -> bool:
    return torch.amp.is_autocast_available(where.type) and torch.is_autocast_enabled(where.type)
