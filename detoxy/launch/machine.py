"""The processors and GPUs that this process may use."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path


def cpu_count() -> int:
    """The CPUs in this process's affinity mask, or fewer if a cgroup (a container) sets a quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cgroup_cpu_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])


def cgroup_cpu_limits(membership: Path, mount: Path) -> Iterator[int]:
    """The quota, in whole CPUs, of each cgroup (version 1 or 2) that holds the process."""
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, files = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = mount / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A parent's quota binds too, and a container sees its own group at the root of the mount.
        leaf = Path(group.lstrip("/"))
        for folder in (leaf, *leaf.parents):
            fields = " ".join(_read(root / folder / name) for name in files).split()
            if len(fields) == 2 and fields[0].isdecimal():
                yield max(1, int(fields[0]) // int(fields[1]))


def gpu_ids() -> list[str]:
    """The usable GPUs, each as a value for CUDA_VISIBLE_DEVICES."""
    return list(gpus())


def gpus() -> dict[str, str]:
    """Map each usable GPU's id to its UUID, where the driver tells it, and otherwise to the id itself."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "":
        return {}
    installed = _installed_gpus()
    if visible is None:
        return installed
    usable = {}
    for name in (entry.strip() for entry in visible.split(",")):
        known_index = name in installed if installed else name.isdecimal()
        if not (known_index or name.startswith(("GPU-", "MIG-"))):
            break  # CUDA too ignores everything from the first invalid entry on, such as -1.
        usable[name] = installed.get(name, name)
    return usable


def _installed_gpus() -> dict[str, str]:
    try:
        listing = subprocess.run(
            ["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"^GPU (\d+):.*\(UUID: ([^)]+)\)", listing.stdout, re.MULTILINE))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
