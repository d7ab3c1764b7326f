"""Running due steps side by side, and showing how they go."""

import logging
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import yaml

from detoxy.config.profile import ROOT
from detoxy.config.typed import plain
from detoxy.errors import UserError
from detoxy.files import gather_parts, remove, write_json, write_lines
from detoxy.launch.logs import tail
from detoxy.launch.submit import Launcher
from detoxy.recipe import lock
from detoxy.recipe.jobs import Job, logs_of
from detoxy.recipe.records import Records
from detoxy.recipe.step import Step

log = logging.getLogger(__name__)
# With less than this free, a job may have failed without being able to say why.
_FULL_BYTES = 2**24
# By which utils/job.sh tells a job of run.sh from one that is given by hand.
_JOB_VARIABLE = "DETOXY_STEP"


@dataclass(frozen=True)
class _Running:
    job: Job
    process: subprocess.Popen[bytes]
    mark: IO[bytes]
    started: float


def _status(text: str) -> None:
    if sys.stderr.isatty():
        print(
            f"\r\033[K{text[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True
        )


def _start(job: Job, launcher: Launcher, records: Records) -> _Running:
    step, layout, submission = job.step, job.layout, job.submission
    mark = lock.mark_running(layout, step.name)
    for path in logs_of(layout, step.name):
        path.unlink()
    records.begin(step)
    if step.settings is not None:
        write_lines(layout.settings(step.name), [yaml.safe_dump(plain(step.settings), sort_keys=False)])
    for output in step.outputs if step.owns is None else ():
        output.parent.mkdir(parents=True, exist_ok=True)
    ending = {
        "command": job.command,
        "foreign": not launcher.is_ours,
        "outputs": plain(step.outputs),
        "gather": {str(target): str(parts) for target, parts in step.gather.items()},
        "if_empty": {str(path): text for path, text in step.if_empty.items()},
    }
    write_json(layout.job(step.name), ending)
    log.info("%s: started, log in %s", step.name, submission.log("*"))
    if job.size.nodes < launcher.nodes and step.ranks > 1:
        message = "%s: takes %d of the %d nodes, as it has no work for more"
        log.info(message, step.name, job.size.nodes, launcher.nodes)
    os.environ[_JOB_VARIABLE] = step.name
    # The launcher inherits the locks, so they stay held for as long as its job may write.
    process = launcher.start(submission, ROOT, [lock.JOBS, mark.fileno()])
    return _Running(job, process, mark, time.monotonic())


def _explain(job: Job) -> None:
    log.error("%s", job.submission.failure())
    if shutil.disk_usage(job.layout.root).free < _FULL_BYTES:
        log.error("The disk of %s is full. cache/ and exp/*.old* there can be deleted", job.layout.root)


def complete(step: Step) -> bool:
    """Join the parts of a job that has ended well, and see that it left what it should."""
    for target, parts in step.gather.items():
        gather_parts(parts, target)
    for output in step.outputs:
        # Listing the folder makes an NFS client drop what it has cached about the file's absence.
        if not (output.parent.is_dir() and output.name in os.listdir(output.parent)):
            log.error("%s ended without writing %s", step.name, output)
            return False
        if output in step.if_empty and not output.stat().st_size:
            log.error("%s: %s", step.name, step.if_empty[output])
            # Or the next run would take these empty parts for finished work.
            remove(step.gather[output])
            return False
    return True


def _finish(job: Job, code: int, seconds: float, records: Records) -> bool:
    step = job.step
    if code or not complete(step):
        _explain(job)
        # On a full disk the record stays at "started", which resumes as well, and other jobs may go on.
        with suppress(UserError):
            records.end(step, "failed")
        return False
    records.end(step, "done")
    log.info("%s: done in %.0f s", step.name, seconds)
    for summary in filter(Path.exists, step.summaries):
        print(
            "".join(f"    {line}\n" for line in summary.read_text("utf-8").expandtabs(16).splitlines()),
            end="",
        )
    sys.stdout.flush()
    return True


def execute(jobs: list[Job], launcher: Launcher, records: Records, needs: dict[str, list[str]]) -> None:
    """Run the jobs. After a failure no more are started, and those that are running may finish."""
    waiting = list(jobs)
    running: list[_Running] = []
    failed: list[str] = []
    try:
        while running or (waiting and not failed):
            for job in list(waiting):
                busy = [entry.job for entry in running]
                ready = not any(
                    other.step.name in needs.get(job.step.name, ()) for other in (*waiting, *busy)
                )
                if ready and not failed and launcher.has_room(job.size, [other.size for other in busy]):
                    waiting.remove(job)
                    _status("")
                    running.append(_start(job, launcher, records))
            time.sleep(0.1 if sys.stderr.isatty() else 0.03)
            for entry in list(running):
                if (code := entry.process.poll()) is not None:
                    running.remove(entry)
                    _status("")
                    with entry.mark:
                        if not _finish(entry.job, code, time.monotonic() - entry.started, records):
                            failed.append(entry.job.step.name)
            if running and sys.stderr.isatty():
                job = running[int(time.monotonic() / 3) % len(running)].job
                _status(f"{job.step.name}: {''.join(tail(job.submission.log(1), 1))}")
    finally:
        _status("")
        for entry in running:
            entry.process.terminate()
        for entry in running:
            entry.process.wait()
    if failed:
        raise UserError(f"{', '.join(failed)} failed; when the cause is mended, the same command resumes")
