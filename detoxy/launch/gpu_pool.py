"""Shares a machine's GPUs among tasks, where no scheduler says which are whose."""

from __future__ import annotations

import contextlib
import fcntl
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from detoxy.launch import machine, protocol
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
    """Leases of `count` GPUs, among the tasks of one user or, if `shared`, of all users."""

    def __init__(self, gpus: dict[str, str], count: int, shared: bool = False) -> None:
        if len(gpus) < count:
            raise LaunchError(f"--gpu {count} was given but this machine shows only {len(gpus)}")
        # Not TMPDIR, which differs between jobs, and may between two shells of the same user.
        default = "/tmp" if shared else f"/tmp/detoxy-gpu-locks-{os.getuid()}"
        self._folder = Path(os.environ.get(FOLDER_VARIABLE) or default)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not shared and self._folder.lstat().st_uid != os.getuid():
            raise LaunchError(
                f"{self._folder} belongs to another user: set {FOLDER_VARIABLE} to a new folder"
            )
        # A launcher inside a task gets a pool of its own, or it would wait for its parent.
        self._name = os.environ.get(protocol.GPU_POOL, "detoxy-gpu")
        self._gpus, self._count = gpus, count

    def lease(self) -> Lease | None:
        """Take free GPUs or none at all, so that two launchers cannot each sit on half."""
        held: dict[str, int] = {}
        turn = self._open("pool")
        try:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for gpu, uuid in self._gpus.items():
                descriptor = self._open(uuid)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(descriptor)
                    continue
                held[gpu] = descriptor
                if len(held) == self._count:
                    environment = {**machine.showing(held), protocol.GPU_POOL: f"{self._name}.{gpu}"}
                    return Lease(environment, list(held.values()))
            for descriptor in held.values():
                os.close(descriptor)
        finally:
            os.close(turn)
        return None

    def _open(self, name: str) -> int:
        # A folder, since Linux may refuse to open another user's file in /tmp with O_CREAT.
        path = self._folder / quote(f"{self._name}.{name}.lock", safe="")
        with contextlib.suppress(FileExistsError):
            mask = os.umask(0o022)
            try:
                path.mkdir()
            finally:
                os.umask(mask)
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
