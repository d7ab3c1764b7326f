"""The one place that chooses a device and a precision."""

import ctypes
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from detoxy.errors import UserError
from detoxy.models import ranks

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype
    # Whether decoding may use int8.
    int8: bool = False

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.where.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        on_gpu = self.where.type == "cuda"
        name = torch.cuda.get_device_name(self.where) if on_gpu else torch.cpu.get_capabilities()["cpu_name"]
        counts = {"thread": torch.get_num_threads(), "rank": ranks.count()}
        sizes = (f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items())
        return ", ".join([name or "CPU", "bf16" if self.dtype == torch.bfloat16 else "fp32", *sizes])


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
        # By number, since the threads that load batches do not share this one's current GPU.
        where = f"cuda:{torch.cuda.current_device()}"
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        # cuDNN's attention is compiled anew for each length.
        torch.backends.cuda.enable_cudnn_sdp(False)
    else:
        where, has_bf16 = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    in_bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    int8 = precision == "auto" and where == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
    return Device(torch.device(where), torch.bfloat16 if in_bf16 else torch.float32, int8)


def keep_freed_memory() -> None:
    """glibc gives large blocks back to the system, so each update would fault its tensors' pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for parameter in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, 2**30)


def _on_own_device(work: Callable[[Device], None], precision: str, ngpu: int) -> None:
    work(choose_device(precision, ngpu))


def run_on_devices(work: Callable[[Device], None], precision: str, ngpu: int) -> None:
    """Run `work`, which must be picklable, in each rank of this node, with that rank's device."""
    ranks.run_ranks(partial(_on_own_device, work, precision, ngpu), ngpu)
