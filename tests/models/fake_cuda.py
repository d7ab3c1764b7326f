"""Stands in for a build of PyTorch and the GPUs that it sees."""

from types import SimpleNamespace

import torch

V100, A100 = ("Tesla V100-SXM2-16GB", 7, 0), ("NVIDIA A100-SXM4-40GB", 8, 0)
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."


def install(setattr, gpus, built=True, complaint=None):
    state = SimpleNamespace(current=None)

    def init():
        if complaint or not gpus:
            raise RuntimeError(complaint or "No CUDA GPUs are available")

    def properties(index):
        name, major, minor = gpus[index]
        return SimpleNamespace(name=name, major=major, minor=minor, uuid=f"{index}{index}")

    setattr(torch.backends.cuda, "is_built", lambda: built)
    setattr(torch.version, "cuda", "13.0" if built else None)
    for name, function in {
        "init": init,
        "is_available": lambda: built and bool(gpus) and not complaint,
        # It asks NVML, which answers under any driver.
        "device_count": lambda: len(gpus) * built,
        "get_device_properties": properties,
        "get_arch_list": lambda: CUDA_13,
        "is_initialized": lambda: state.current is not None,
        "current_device": lambda: state.current or 0,
        "set_device": lambda index: vars(state).update(current=index),
    }.items():
        setattr(torch.cuda, name, function)
