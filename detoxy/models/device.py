"""The one place that chooses a device and a precision."""

import os
from dataclasses import dataclass

import torch

from detoxy.errors import UserError


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype
    # Whether decoding may use int8.
    int8: bool = False

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.where.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        return f"{self.where} in {self.dtype}, {torch.get_num_threads()} threads"


def choose_device(precision: str = "auto", ngpu: int | None = None) -> Device:
    """A GPU if one was asked for or, with no `ngpu`, if there is one; and bf16 where it is not emulated."""
    # oneDNN keeps a kernel for every shape that it has seen, and clips bring ever new ones.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "128")
    if ngpu and not torch.cuda.is_available():
        raise UserError(
            "a GPU was asked for, but PyTorch finds none; use --ngpu 0, or a CUDA build of PyTorch"
        )
    if ngpu != 0 and torch.cuda.is_available():
        where, has_bf16 = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        # cuDNN's attention is compiled anew for each length.
        torch.backends.cuda.enable_cudnn_sdp(False)
    else:
        where, has_bf16 = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    in_bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    int8 = precision == "auto" and where == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
    return Device(torch.device(where), torch.bfloat16 if in_bf16 else torch.float32, int8)
