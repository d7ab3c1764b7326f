"""`slurm.pl` and `queue.pl`: submit the tasks as one job and wait for it."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from detoxy.launch import conf
from detoxy.launch.job_folder import FOOTER, JobFolder
from detoxy.launch.processes import Lifeline
from detoxy.launch.request import LaunchError, Request
from detoxy.launch.scheduler import Job, Unreachable
from detoxy.launch.signals import Signals
from detoxy.launch.watch import Watch

_LAG_SECONDS = 75.0  # NFS caches a folder's attributes for up to 60 s by default
_RESUBMIT_PAUSES = (1, 4, 15, 40)


def run(kind: type[Job], request: Request, say: Callable[[str], None]) -> list[int]:
    """Run every task, and return the numbers of those that failed."""
    command = submit_command(kind, request)
    logs = {task: Path(request.log(task)) for task in request.tasks}
    for log in logs.values():
        log.parent.mkdir(parents=True, exist_ok=True)
        if log.is_file():
            log.unlink()  # a task always appends, so that a requeue keeps what came before
    folder = JobFolder(request, kind.task_variable)
    lag = _LAG_SECONDS if folder.may_lag() else 0.0

    signals = Signals()
    command += " " + shlex.join([*kind.path_flags(folder.output), str(folder.script)])
    job = _submit(kind, command, signals, say)
    watch = Watch(job, folder, request.tasks, lag, say)
    with _cancelled_if_abandoned(job, say):
        pause = 0.1
        while watch.waiting:
            _pause(pause, signals)
            watch.look(time.monotonic())
            pause = min(pause * 1.1, 2.0)
    if watch.left_stuck:
        _cancel(job, say)

    finished = [logs[task] for task, outcome in watch.outcomes.items() if not outcome.cause]
    wait_for_logs(finished, lag, lambda seconds: _pause(seconds, signals))
    failed = sorted(task for task, outcome in watch.outcomes.items() if not outcome.succeeded)
    for task in failed:
        if cause := watch.outcomes[task].cause:
            with logs[task].open("a") as stream:
                stream.write(f"# Job {job.id} did not finish: {cause}\n")
    if not failed:
        shutil.rmtree(folder.path, ignore_errors=True)
    elif messages := _tail(folder.output).strip():
        say(f"the scheduler's output for job {job.id} ends with:\n{messages}")
    return failed


def submit_command(kind: type[Job], request: Request) -> str:
    """The line of shell that submits the job, up to its output file and script."""
    site = conf.read(_conf_path(kind, request))
    options = site.with_defaults(request.options)
    if request.range_name:
        array = kind.array_flags(request.tasks, options)
    else:
        array = []
        options.pop("max_jobs_run", None)
    # The launcher does the waiting. A qsub that blocked instead could not be interrupted.
    passed_on = [shlex.join(flag) for flag in request.flags if flag[0] != "-sync"]
    mapped = [site.flags(name, value) for name, value in options.items()]
    return " ".join(filter(None, [site.command, *passed_on, *mapped, shlex.join(array)]))


def wait_for_logs(logs: list[Path], seconds: float, pause: Callable[[float], None]) -> None:
    """Give a network file system `seconds` to show each log in full, because the caller reads them next."""
    for _ in range(int(seconds)):
        logs = [log for log in logs if FOOTER not in _tail(log)]
        if not logs:
            return
        pause(1)


def _conf_path(kind: type[Job], request: Request) -> Path:
    if "config" in request.options:
        return Path(request.options["config"])
    own = Path("conf", kind.conf_name)
    return own if own.exists() else Path(__file__).resolve().parents[2] / own


def _submit(kind: type[Job], command: str, signals: Signals, say: Callable[[str], None]) -> Job:
    pauses = list(_RESUBMIT_PAUSES)
    while True:
        # In a session of its own, so that Ctrl-C cannot end it between queueing the job and naming it.
        result = subprocess.run(
            ["bash", "-c", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            start_new_session=True,
        )
        job = kind.from_receipt(result.stdout)
        if job:
            return job
        output = (result.stdout + result.stderr).strip()
        if not (pauses and kind.no_connection.search(output)):
            raise LaunchError(f"could not submit the job: {output}\nThe command was: {command}")
        say(f"the scheduler does not answer; trying again in {pauses[0]} s")
        _pause(pauses.pop(0), signals)


@contextlib.contextmanager
def _cancelled_if_abandoned(job: Job, say: Callable[[str], None]) -> Iterator[None]:
    """A job that outlived its launcher would write over the files of the next run."""
    lifeline = Lifeline()

    def guard() -> int:
        os.read(lifeline.reader, 1)
        _cancel(job, say)
        return 0

    guardian = lifeline.fork(guard)
    try:
        yield
    except BaseException:
        _cancel(job, say)
        raise
    finally:
        os.kill(guardian, signal.SIGKILL)
        os.waitpid(guardian, 0)


def _cancel(job: Job, say: Callable[[str], None]) -> None:
    try:
        job.cancel()
    except (Unreachable, LaunchError) as error:
        say(f"could not cancel job {job.id}, which may still be queued: {error}")


def _pause(seconds: float, signals: Signals) -> None:
    deadline = time.monotonic() + seconds
    while signals.received is None and (left := deadline - time.monotonic()) > 0:
        signals.sleep(left)
    signals.check()


def _tail(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - 1000))
            return stream.read().decode(errors="replace")
    except OSError:
        return ""
