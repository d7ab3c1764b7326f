"""Who is at work in a work folder. The kernel drops these locks however their holders end.

`.lock` is held by run.sh alone. `.jobs.lock` is held as well by all that it starts, so it stays held while
the jobs of a killed run are ending. `steps/<name>.running` is held by a step's launcher.
"""

import fcntl
import logging
import os
import time
from pathlib import Path
from typing import IO

from detoxy.errors import UserError
from detoxy.launch.receipts import end_abandoned_jobs
from detoxy.launch.request import LaunchError
from detoxy.workdir import Layout

log = logging.getLogger(__name__)
# The descriptors on which utils/steps.sh and utils/job.sh keep the two files open.
RUN, JOBS = 9, 8
# `detoxy status` takes a lock for an instant, and a run that has just been killed takes one to end.
_PATIENCE_SECONDS = 3.0


def _try(descriptor: int | IO[bytes], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _within(seconds: float, descriptor: int) -> bool:
    deadline = time.monotonic() + seconds
    while not (taken := _try(descriptor)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return taken


def _is_held(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return not _try(stream, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def take(layout: Layout, owner: int) -> None:
    """Take the work folder for the process `owner`, once no earlier run's job can write to it."""
    try:
        taken = _within(_PATIENCE_SECONDS, RUN)
    except OSError as error:
        raise UserError(
            f"{layout.root} is on a file system without locks ({error.strerror}); choose another --workdir"
        ) from error
    if not taken:
        raise UserError(f"another run ({holder(layout)}) is using {layout.root}; wait for it or stop it")
    os.ftruncate(RUN, 0)
    os.write(RUN, f"process {owner} on {os.uname().nodename}\n".encode())
    if not _within(_PATIENCE_SECONDS, JOBS):
        log.info("Waiting for the jobs of an earlier run to end")
        fcntl.flock(JOBS, fcntl.LOCK_EX)
    # Shared from here on, so that a job on another node can hold it too.
    fcntl.flock(JOBS, fcntl.LOCK_SH)
    try:
        end_abandoned_jobs(layout.logs, lambda message: log.info("%s", message.capitalize()))
    except LaunchError as error:
        raise UserError(f"an earlier run's {error}") from error


def holder(layout: Layout) -> str | None:
    """The run that is using the work folder."""
    path = layout.run_lock
    return path.read_text(errors="replace").strip() or "starting" if _is_held(path) else None


def mark_running(layout: Layout, step: str) -> IO[bytes]:
    """The step counts as running until this file is closed, here and in every process that inherits it."""
    stream = layout.running(step).open("ab")
    fcntl.flock(stream, fcntl.LOCK_EX)
    return stream


def is_running(layout: Layout, step: str) -> bool:
    return _is_held(layout.running(step))
