"""Shares a machine's GPUs among the tasks of all of one user's `run.pl` processes."""

from __future__ import annotations

import fcntl
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from detoxy.launch.request import LaunchError

FOLDER_VARIABLE = "DETOXY_GPU_LOCKS"


@dataclass(frozen=True)
class Lease:
    """GPUs held through file locks, which the kernel frees however their holders end."""

    environment: dict[str, str]
    descriptors: list[int]

    def close(self) -> None:
        """Drop this process's hold. A child forked before now keeps its own."""
        for descriptor in self.descriptors:
            os.close(descriptor)


class GpuPool:
    def __init__(self, gpus: dict[str, str]) -> None:
        # Not TMPDIR, which may differ between two shells of the same user.
        self._folder = Path(os.environ.get(FOLDER_VARIABLE) or f"/tmp/detoxy-gpu-locks-{os.getuid()}")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._folder.lstat().st_uid != os.getuid():
            raise LaunchError(
                f"{self._folder} belongs to another user: set {FOLDER_VARIABLE} to a new folder"
            )
        self._names = {gpu: quote(uuid, safe="") for gpu, uuid in gpus.items()}

    def lease(self, count: int) -> Lease | None:
        """Take `count` free GPUs or none at all, so that two launchers cannot each sit on half."""
        held: dict[str, int] = {}
        with (self._folder / "pool.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for gpu, name in self._names.items():
                descriptor = os.open(self._folder / f"{name}.lock", os.O_CREAT | os.O_RDWR, 0o600)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(descriptor)
                    continue
                held[gpu] = descriptor
                if len(held) == count:
                    # A launcher inside the task gets a pool of its own, or it would wait for its parent.
                    inner = self._folder / f"within-{name}"
                    environment = {"CUDA_VISIBLE_DEVICES": ",".join(held), FOLDER_VARIABLE: str(inner)}
                    return Lease(environment, list(held.values()))
            for descriptor in held.values():
                os.close(descriptor)
        return None
