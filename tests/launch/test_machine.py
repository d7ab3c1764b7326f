import os
import subprocess
import sys
from pathlib import Path

import pytest

from detoxy.launch import machine
from tests.launch.support import ROOT, program


def cgroups(folder: Path, membership: str, files: dict[str, str]) -> tuple[Path, Path]:
    for name, text in {"membership": membership, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return folder / "membership", folder


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "350000 100000"}, [3]),
        ("0::/host/path", {"cpu.max": "50000 100000"}, [1]),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, [4]),
        ("3:cpu:/\n2:cpuset:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cgroup_quotas(tmp_path: Path, membership: str, files: dict[str, str], limits: list[int]) -> None:
    assert list(machine.cgroup_cpu_limits(*cgroups(tmp_path, membership, files))) == limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job_7/step_batch", {"job_7/step_batch/memory.max": "max", "job_7/memory.max": "4096"}),
        ("4:memory:/slurm/job_7", {"memory/slurm/job_7/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_memory_of_an_allocation(tmp_path: Path, membership: str, files: dict[str, str]) -> None:
    assert list(machine.cgroup_memory_limits(*cgroups(tmp_path, membership, files))) == [4096]


def test_cpu_count_follows_affinity() -> None:
    code = "from detoxy.launch.machine import cpu_count; print(cpu_count())"
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "1\n"


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, {"0": "GPU-aa", "1": "GPU-bb"}),
        ("1,0", {"1": "GPU-bb", "0": "GPU-aa"}),
        ("1,5,0", {"1": "GPU-bb"}),
        ("GPU-bb", {"GPU-bb": "GPU-bb"}),
        ("", {}),
        ("-1", {}),
        ("NoDevFiles", {}),
    ],
)
def test_gpus(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, visible: str | None, expected: dict[str, str]
) -> None:
    program(
        tmp_path, "nvidia-smi", "echo 'GPU 0: NVIDIA H100 (UUID: GPU-aa)\nGPU 1: NVIDIA H100 (UUID: GPU-bb)'"
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.gpus() == expected
    assert machine.gpu_ids() == list(expected)


def test_no_driver_means_no_gpus(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert machine.gpu_ids() == []
