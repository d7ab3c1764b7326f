"""The processors, memory and GPUs that this process may use."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cpu_count() -> int:
    """The CPUs in this process's affinity mask, or fewer if a cgroup (a container) sets a quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cgroup_cpu_limits(_MEMBERSHIP, _MOUNT)])


def memory_bytes() -> int:
    """The machine's memory, or less if a cgroup (a container, or a scheduler's allocation) sets a limit."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *cgroup_memory_limits(_MEMBERSHIP, _MOUNT)])


def cgroup_cpu_limits(membership: Path, mount: Path) -> Iterator[int]:
    """The quota, in whole CPUs, of each cgroup that holds the process."""
    for quota, period in _limits(membership, mount, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        yield max(1, int(quota) // int(period))


def cgroup_memory_limits(membership: Path, mount: Path) -> Iterator[int]:
    return (int(limit) for (limit,) in _limits(membership, mount, "memory", ["memory.limit_in_bytes"]))


def _limits(membership: Path, mount: Path, controller: str, version_1: list[str]) -> Iterator[list[str]]:
    """The numbers in the controller's files, for each cgroup (version 1 or 2) that sets a limit."""
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, files = mount, [f"{controller}.max"]
        elif controller in controllers.split(","):
            root, files = mount / controller, version_1
        else:
            continue
        # A parent's limit binds too, and a container sees its own group at the root of the mount.
        leaf = Path(group.lstrip("/"))
        for folder in (leaf, *leaf.parents):
            fields = " ".join(_read(root / folder / name) for name in files).split()
            if len(fields) == len(version_1) and fields[0].isdecimal():
                yield fields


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


def busy_gpus() -> set[str]:
    """The UUIDs of the GPUs that some program is computing on."""
    return set(_nvidia_smi("--query-compute-apps=gpu_uuid", "--format=csv,noheader").split())


def showing(ids: Iterable[str]) -> dict[str, str]:
    """The variables that show a program only these of `gpu_ids()`."""
    # Unless the user numbered them, the numbers are nvidia-smi's, and CUDA by default puts the fastest first.
    order = {} if "CUDA_VISIBLE_DEVICES" in os.environ else {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return {"CUDA_VISIBLE_DEVICES": ",".join(ids), **order}


def _installed_gpus() -> dict[str, str]:
    return dict(re.findall(r"^GPU (\d+):.*\(UUID: ([^)]+)\)", _nvidia_smi("-L"), re.MULTILINE))


def _nvidia_smi(*arguments: str) -> str:
    try:
        return subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
