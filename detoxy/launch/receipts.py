"""Ending jobs that have lost their launcher, and would write over the files of the next run.

A job's folder holds the scheduler's receipt from the moment of submission until the job is known to be over.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from detoxy.launch.grid_engine import GridEngineJob
from detoxy.launch.request import LaunchError
from detoxy.launch.scheduler import Phase, SchedulerJob, Unreachable
from detoxy.launch.slurm import SlurmJob

SCHEDULERS: dict[str, type[SchedulerJob]] = {kind.launcher: kind for kind in (SlurmJob, GridEngineJob)}
# Slurm gives a job 30 s between TERM and KILL by default, and some sites more.
PATIENCE_SECONDS = 180.0


def receipt_path(folder: Path, kind: type[SchedulerJob]) -> Path:
    return folder / f"{kind.launcher}.receipt"


def end_job(receipt: Path, say: Callable[[str], None] = lambda _: None) -> None:
    """Cancel the job if the scheduler still has it, and wait until its processes are gone."""
    try:
        job = SCHEDULERS[receipt.stem].from_receipt(receipt.read_text(errors="replace"))
    except FileNotFoundError:
        return
    deadline, pause, cancelled = time.monotonic() + PATIENCE_SECONDS, 0.2, False
    while job:
        try:
            if all(state.phase is Phase.ENDED for state in job.states().values()):
                break
            if not cancelled:
                # Numbers are used again, and a copy of a work folder has copies of its receipts.
                if Path(job.script()).parent != receipt.parent:
                    break
                say(f"cancelling job {job.id}, which an earlier run left behind")
                job.cancel()
                cancelled = True
            trouble = "it has been cancelled, but has not ended"
        except Unreachable as error:
            trouble = str(error)
        except LaunchError as error:
            trouble, deadline = str(error), 0
        if time.monotonic() >= deadline:
            raise LaunchError(
                f"job {job.id} may still be running ({trouble}); if it is not, delete {receipt}"
            )
        time.sleep(pause)
        pause = min(pause * 1.5, 5.0)
    receipt.unlink(missing_ok=True)


def end_abandoned_jobs(logs: Path, say: Callable[[str], None]) -> None:
    """End every job whose log is in the folder `logs`. No launcher may be at work there."""
    for receipt in sorted(logs.glob("q/*/*.pl.receipt")):
        end_job(receipt, say)
