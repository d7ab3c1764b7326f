"""Gives a job GPUs of its own on Grid Engine, which counts a node's GPUs but does not say which to use.

The job's shell starts a holder, which takes the GPUs, prints the variables that name them, and keeps them
until every process that has the other end of its pipe is gone.
"""

from __future__ import annotations

import os
import select
import shlex
import signal
from collections.abc import Callable
from pathlib import Path

from detoxy.launch import machine, words
from detoxy.launch.gpu_pool import GpuPool

HOLDER = "hold-gpus"
_RETRY_SECONDS = 1.0


def claim(count: int) -> str:
    """A line of bash that returns with CUDA_VISIBLE_DEVICES set, or exits."""
    program = str(Path(__file__).resolve().with_name("__main__.py"))
    holder = shlex.join(["python3", "-I", "-S", program, HOLDER, str(count)])
    # As a grandchild, or a bare `wait` in the command would wait for it.
    start = f"exec {{_job_gpus}}< <({holder} &)"
    return f'{start}; read -r -u "$_job_gpus" _job_ids || exit 1; eval "$_job_ids"'


def hold(count: int, say: Callable[[str], None]) -> None:
    # The job may use the time after these to save.
    for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU):
        signal.signal(number, signal.SIG_IGN)
    gpus = machine.gpus()
    if not gpus:
        say(f"--gpu {count} was given but no GPU is visible on this node")
    if not gpus or ("CUDA_VISIBLE_DEVICES" in os.environ and len(gpus) == count):
        print(flush=True)  # there is no choice, or the site has made it
        return
    # With no events asked for, it reports only that the pipe has lost its readers.
    job_ended = select.poll()
    job_ended.register(1, 0)
    announced = False
    while True:
        # Other programs take no lock, so a GPU that one of them is using comes last.
        busy = machine.busy_gpus()
        idle_first = dict(sorted(gpus.items(), key=lambda gpu: gpu[1] in busy))
        if lease := GpuPool(idle_first, count, shared=True).lease():
            break
        if not announced:
            say("waiting for GPUs that another job on this node holds")
            announced = True
        if job_ended.poll(_RETRY_SECONDS * 1000):
            return
    for gpu in lease.environment["CUDA_VISIBLE_DEVICES"].split(","):
        if gpus[gpu] in busy:
            say(f"taking GPU {gpu}, though another program is using it, as too few are idle")
    print(words.exports(lease.environment), flush=True)
    job_ended.poll()
