"""Handing a device what the host knows, such as where clips begin, without waiting for the device."""

import torch
from torch import Tensor


def send(values: Tensor, where: torch.device) -> Tensor:
    return (values.pin_memory() if where.type == "cuda" else values).to(where, non_blocking=True)
