"""`run.pl`: runs the tasks on this machine, as many at once as fit."""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable
from pathlib import Path

from detoxy.launch import machine, processes, protocol, task
from detoxy.launch.gpu_pool import GpuPool
from detoxy.launch.request import LaunchRequest
from detoxy.launch.signals import Signals

LAUNCHER = "run.pl"
_GPU_RETRY_SECONDS = 0.2


def run(request: LaunchRequest, say: Callable[[str], None]) -> list[int]:
    """Run every task, and return the numbers of those that failed."""
    gpus = request.gpus or 0
    pool = _gpu_pool(gpus, say) if gpus else None
    slots = 1 if gpus and not pool else max(1, machine.cpu_count() // (request.threads or 1))
    slots = min(slots, request.max_running or slots)

    signals, lifeline = Signals(), processes.Lifeline()
    waiting = deque(request.tasks)
    running: dict[int, int] = {}
    failed = []
    announced = False
    try:
        while waiting or running:
            signals.check()
            has_room = bool(waiting) and len(running) < slots
            lease = pool.lease() if pool and has_room else None
            if has_room and (lease or not pool):
                number = waiting.popleft()
                running[_start(request, number, lease.environment if lease else {}, lifeline, say)] = number
                if lease:
                    lease.close()
                continue
            if not running and not announced:
                say("waiting for GPUs that another run.pl holds")
                announced = True
            signals.sleep(_GPU_RETRY_SECONDS if has_room else None)
            ended: dict[int, int] = {}
            processes.reap(ended)
            for pid in ended.keys() & running.keys():
                number = running.pop(pid)
                if ended[pid]:
                    failed.append(number)
    finally:
        for pid in running:
            os.kill(pid, signal.SIGTERM)
        for pid in running:
            os.waitpid(pid, 0)
    return sorted(failed)


def _gpu_pool(wanted: int, say: Callable[[str], None]) -> GpuPool | None:
    visible = machine.gpus()
    if not visible:
        say(f"--gpu {wanted} was given but no GPU is visible; running one task at a time")
        return None
    return GpuPool(visible, wanted)


def _start(
    request: LaunchRequest,
    number: int,
    gpu_environment: dict[str, str],
    lifeline: processes.Lifeline,
    say: Callable[[str], None],
) -> int:
    environment = {**request.environment(), **gpu_environment, protocol.LAUNCHER: LAUNCHER}
    log = Path(request.log(number))

    def guard() -> int:
        try:
            return task.run(request.command(number), log, environment, request.threads or 1, lifeline.reader)
        except OSError as error:
            say(f"cannot run the task that logs to {log}: {error}")
            return 1

    return lifeline.fork(guard)
