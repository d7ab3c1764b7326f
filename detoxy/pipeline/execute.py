"""Running due steps side by side, and showing how they go."""

import logging
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

from detoxy.config.profile import ROOT
from detoxy.config.typed import plain
from detoxy.errors import UserError
from detoxy.files import gather_parts, write_lines
from detoxy.pipeline.jobs import Job, Launcher
from detoxy.pipeline.records import Records
from detoxy.pipeline.run import LOCK

log = logging.getLogger(__name__)
_SUCCESS = re.compile(r"# (Ended \(code 0\)|Finished at .* with status 0$)")


def tail(path: Path, count: int) -> list[str]:
    """The last lines of a log. A progress bar counts as the line that it ended on."""
    if not path.exists():
        return []
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 16384, 0))
        text = stream.read().decode(errors="replace")
    lines = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    return ["".join(filter(str.isprintable, line.expandtabs())) for line in lines if line][-count:]


def _status(text: str) -> None:
    if sys.stderr.isatty():
        print(
            f"\r\033[K{text[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True
        )


def _start(job: Job, launcher: Launcher, records: Records) -> subprocess.Popen[bytes]:
    records.begin(job.step)
    if job.step.settings is not None:
        write_lines(job.settings, [yaml.safe_dump(plain(job.step.settings), sort_keys=False)])
    log.info("%s: started, log in %s", job.step.name, job.log("*"))
    # The launcher inherits the lock, so the folder stays held for as long as a job may write to it.
    return subprocess.Popen(
        [*launcher.words, *job.words()], cwd=ROOT, stdin=subprocess.DEVNULL, pass_fds=[LOCK]
    )


def _finish(job: Job, code: int, seconds: float, records: Records) -> bool:
    step = job.step
    if code == 0:
        for target, parts in step.gather.items():
            gather_parts(parts, target)
        for output in step.outputs:
            # Listing the folder makes an NFS client drop what it has cached about the file's absence.
            if not (output.parent.is_dir() and output.name in os.listdir(output.parent)):
                log.error("%s ended without writing %s", step.name, output)
                code = 1
    records.end(step, "failed" if code else "done")
    if code:
        failed = [path for path in job.logs() if not any(map(_SUCCESS.match, tail(path, 1)))] or job.logs()
        log.error(
            "%s failed. The end of %s:\n    %s", step.name, failed[0], "\n    ".join(tail(failed[0], 20))
        )
        return False
    log.info("%s: done in %.0f s", step.name, seconds)
    for summary in step.summaries:
        print(
            "".join(f"    {line}\n" for line in summary.read_text("utf-8").expandtabs(16).splitlines()),
            end="",
        )
    sys.stdout.flush()
    return True


def execute(jobs: list[Job], launcher: Launcher, records: Records, needs: dict[str, list[str]]) -> None:
    """Run the jobs. After a failure no more are started, and those that are running may finish."""
    waiting = list(jobs)
    running: list[tuple[Job, subprocess.Popen[bytes], float]] = []
    failed: list[str] = []
    try:
        while running or (waiting and not failed):
            for job in list(waiting):
                busy = [entry[0] for entry in running]
                ready = not any(
                    other.step.name in needs.get(job.step.name, ()) for other in (*waiting, *busy)
                )
                if ready and not failed and launcher.has_room(job, busy):
                    waiting.remove(job)
                    _status("")
                    running.append((job, _start(job, launcher, records), time.monotonic()))
            time.sleep(0.1)
            for entry in list(running):
                job, process, started = entry
                if (code := process.poll()) is not None:
                    running.remove(entry)
                    _status("")
                    if not _finish(job, code, time.monotonic() - started, records):
                        failed.append(job.step.name)
            if running and sys.stderr.isatty():
                job = running[int(time.monotonic() / 3) % len(running)][0]
                _status(f"{job.step.name}: {''.join(tail(job.log(1), 1))}")
    finally:
        _status("")
        for _, process, _ in running:
            process.terminate()
        for _, process, _ in running:
            process.wait()
    if failed:
        raise UserError(f"{', '.join(failed)} failed; when the cause is mended, the same command resumes")
