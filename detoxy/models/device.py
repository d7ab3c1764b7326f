"""The one place that chooses a device and a precision."""

import ctypes
import logging
import os
import platform
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from detoxy.errors import UserError
from detoxy.models import cuda
from detoxy.models.precision import autocast

log = logging.getLogger(__name__)

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype
    # Whether decoding may use int8.
    int8: bool = False
    # Whether shortcuts that change a word now and then, such as Whisper's short window, are ruled out.
    exact: bool = True

    def autocast(self) -> AbstractContextManager[object]:
        return autocast(self.where, self.dtype)

    def budget(self, on_cpu: int, per_gb: int) -> int:
        """The size of a pass, which on a GPU grows with its memory."""
        if self.where.type != "cuda":
            return on_cpu
        return max(on_cpu, per_gb * torch.cuda.get_device_properties(self.where).total_memory // 2**30)

    def __str__(self) -> str:
        on_gpu = self.where.type == "cuda"
        name = torch.cuda.get_device_name(self.where) if on_gpu else torch.cpu.get_capabilities()["cpu_name"]
        ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        counts = {"thread": torch.get_num_threads(), "rank": ranks}
        sizes = (f"{count} {word}{'s' * (count != 1)}" for word, count in counts.items())
        return ", ".join([name or "CPU", "bf16" if self.dtype == torch.bfloat16 else "fp32", *sizes])


def _choose_gpu(ngpu: int | None, name: str) -> int | None:
    if not (parts := re.fullmatch(r"auto|cpu|cuda(?::([0-9]{1,4}))?", name.strip().lower())):
        raise UserError(f"the device is '{name}'; expected auto, cpu, cuda or cuda:N, as in cuda:0")
    is_optional = parts[0] == "auto" and not ngpu
    if parts[0] == "cpu" or (is_optional and (ngpu == 0 or not torch.cuda.device_count())):
        return None
    if parts[1]:
        candidates = [int(parts[1])]
    else:
        # A rank has been given its GPU. Anything else may take another, if the current one is of no use.
        current = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        candidates = [current, *([] if ngpu else range(torch.cuda.device_count()))]
    causes = {index: cuda.why_unusable(index) for index in candidates}
    if usable := [index for index, cause in causes.items() if not cause]:
        return usable[0]
    if not is_optional:
        raise UserError(f"a GPU was asked for, but {causes[candidates[0]]}")
    log.warning("Running on the CPU: %s", causes[candidates[0]])
    return None


def choose_device(precision: str = "auto", ngpu: int | None = None, name: str = "auto") -> Device:
    """The device of that name: `cpu`, `cuda`, `cuda:N` or `auto`; and bf16 where it is not emulated.

    `auto` is a GPU if `ngpu` asks for one or, with no `ngpu`, if there is one that works.
    """
    # oneDNN keeps a kernel for every shape that it has seen, and clips bring ever new ones.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "128")
    if (gpu := _choose_gpu(ngpu, name)) is not None:
        # PyTorch answers questions about the current GPU, and pins memory through it.
        torch.cuda.set_device(gpu)
        # By number, since the threads that load batches do not share this one's current GPU.
        where = f"cuda:{gpu}"
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        # cuDNN's attention is compiled anew for each length.
        torch.backends.cuda.enable_cudnn_sdp(False)
    else:
        where, has_bf16 = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    in_bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    int8 = precision == "auto" and where == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))
    dtype = torch.bfloat16 if in_bf16 else torch.float32
    return Device(torch.device(where), dtype, int8, exact=precision == "fp32")


def keep_freed_memory() -> None:
    """glibc gives large blocks back to the system, so each update would fault its tensors' pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for parameter in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(parameter, 2**30)
