"""Runs one local task, inside its guardian process, and writes its log."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from pathlib import Path

from detoxy.launch import processes
from detoxy.launch.signals import Signals

GRACE_SECONDS = 10.0  # between TERM and KILL: enough to save a checkpoint


def run(command: str, log: Path, environment: dict[str, str], threads: int, lifeline: int) -> int:
    """Return the command's exit status. No process that it started is alive by then."""
    signals = Signals()
    processes.adopt_orphans()
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(os.fsencode(f"# {command}\n# Started at {_date()}\n#\n"))
    started = time.monotonic()
    with log.open("ab", buffering=0) as stream:
        shell = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", "--", command],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            env={**os.environ, **environment},
            start_new_session=True,
        )
        status = _supervise(shell.pid, signals, lifeline)
        seconds = round(time.monotonic() - started)
        stream.write(
            f"# Accounting: time={seconds} threads={threads}\n"
            f"# Ended (code {status}) at {_date()}, elapsed time {seconds} seconds\n".encode()
        )
    return status


def _supervise(shell: int, signals: Signals, lifeline: int) -> int:
    statuses: dict[int, int] = {}
    orphaned = False
    while processes.reap(statuses) and shell not in statuses and not (signals.received or orphaned):
        orphaned = signals.sleep(None, lifeline)

    # A killed launcher may be started again at once, so its tasks get no time to go on writing.
    if not orphaned and processes.reap(statuses):
        processes.signal_tree(shell, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_SECONDS
        while processes.reap(statuses) and time.monotonic() < deadline and not orphaned:
            orphaned = signals.sleep(0.1, lifeline)
    while processes.reap(statuses):
        processes.signal_tree(shell, signal.SIGKILL)
        signals.sleep(0.1)
    return statuses[shell]


def _date() -> str:
    return time.strftime("%a %b %e %H:%M:%S %Z %Y")
