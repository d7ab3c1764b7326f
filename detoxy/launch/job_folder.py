"""The folder through which a cluster job and its launcher talk: the script, and a status file per task."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxy.launch import node_gpus
from detoxy.launch.protocol import JOB_VARIABLES, WARNING_FILE
from detoxy.launch.request import LaunchRequest
from detoxy.launch.scheduler import SchedulerJob
from detoxy.launch.words import exports

_FORWARDED = re.compile(
    r"PATH|HOME|LANG|LD_LIBRARY_PATH|VIRTUAL_ENV|XDG_CACHE_HOME|PYTHON\w+"
    r"|(DETOXY|HF|HUGGINGFACE|TRANSFORMERS|TORCH|PYTORCH|NCCL|GLOO|LC)_\w+",
    re.ASCII,
)
_SECRET = re.compile(r"(TOKEN|SECRET|PASSWORD|KEY)S?(_|$)")
_LOCAL_FILE_SYSTEMS = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}

# Plain bash, because a node may have no Python before path.sh is read. The prefix keeps the script's
# variables apart from those of path.sh and the command.
_BODY = r"""
_job_report() {
    echo "$*" >"$_job_folder/$_job_task.tmp" && mv "$_job_folder/$_job_task."{tmp,status}
}

# No signal ends this shell, so the command gets its time to save.
_job_ending=exited
trap '_job_woken=1 _job_ending=signalled' TERM INT HUP
trap '_job_woken=1; : >"$_job_warning"' USR1
trap _job_woken=1 USR2 XCPU

cd "$_job_cwd" || exit 1
exec >>"$_job_log" 2>&1 </dev/null || exit 1
[ -e "$_job_folder/$_job_task.status" ] && echo "# Restarted by the scheduler"
printf '# Running on %s\n# Started at %s\n# %s\n' "$(hostname)" "$(date)" "$_job_command"
_job_report running
SECONDS=0
if [ -n "$_job_warn_after" ]; then
    { sleep "$_job_warn_after" && : >"$_job_warning"; } >/dev/null 2>&1 &
fi
# In the background, or a trap would wait for the command's end.
(
    trap - INT QUIT
    if [ -f ./path.sh ]; then . ./path.sh; fi
    eval "$_job_limits"
    eval "$_job_claim"
    trap 'exit 143' TERM
    trap : USR1 USR2 XCPU
    set +eu -o pipefail
    eval " $_job_command"
) &
_job_process=$! _job_woken=1
while [ -n "$_job_woken" ]; do
    _job_woken=
    wait "$_job_process"
    _job_status=$?
done
echo "# Accounting: time=$SECONDS threads=$_job_threads"
echo "# Finished at $(date) with status $_job_status"
exec >/dev/null 2>&1 # closing the log sends it to the file server before the status
_job_report "$_job_ending $_job_status"
# Not the status itself: Grid Engine requeues a job that exits 99, and parks one that exits 100.
[ "$_job_status" -eq 0 ]
"""


@dataclass(frozen=True)
class TaskReport:
    """What a task has said about itself."""

    status: int | None = None  # None while it runs
    signalled: bool = False

    @property
    def succeeded(self) -> bool:
        # A trainer that saves and exits 0 when it is told to stop has not finished its work.
        return self.status == 0 and not self.signalled


class JobFolder:
    """A new folder under `q/`, beside the logs and so on a file system that the nodes share."""

    def __init__(
        self,
        request: LaunchRequest,
        kind: type[SchedulerJob],
        skipped: Sequence[int] = (),
        warn_after: int | None = None,
    ) -> None:
        """The tasks in `skipped` end at once. The others are warned of a time limit after `warn_after` s."""
        log = Path(request.log(request.tasks[0])).absolute()
        # The script's name becomes the job's, which Grid Engine wants plain and starting with a letter.
        stem = Path(request.log("")).stem
        name = "_".join(re.findall(r"[A-Za-z][A-Za-z0-9]*", stem)) or "job"
        (log.parent / "q").mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=log.parent / "q")).resolve()
        self.output = self.path / "scheduler.log"
        self.script = self.path / f"{name}.sh"
        self.script.write_bytes(os.fsencode(_script(request, kind, self.path, skipped, warn_after)))
        self.script.chmod(0o700)

    def reports(self, tasks: set[int]) -> dict[int, TaskReport]:
        # Listing the folder makes NFS look again, where asking for a missing name is answered from a cache.
        present = set(os.listdir(self.path))
        reports = {}
        for task in tasks:
            if f"{task}.status" in present:
                with contextlib.suppress(OSError, ValueError):  # being replaced, or not all there yet
                    ending, *status = (self.path / f"{task}.status").read_text().split()
                    reports[task] = TaskReport(int(status[0]) if status else None, ending == "signalled")
        return reports

    def may_lag(self) -> bool:
        """Whether a file that a node has written may be invisible here for a while."""
        device = self.path.stat().st_dev
        with contextlib.suppress(OSError):
            for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
                if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                    return line.partition(" - ")[2].split()[0] not in _LOCAL_FILE_SYSTEMS
        return True


def forwarded(environment: Mapping[str, str]) -> dict[str, str]:
    """The caller's variables that a job gets whatever the conf file says.

    They are written to disk, so one that looks like a secret goes only if DETOXY_EXPORT names it.
    """
    named = [name for name in environment.get("DETOXY_EXPORT", "").split() if name.isidentifier()]
    return {
        name: value
        for name, value in sorted(environment.items())
        if name in named
        or (_FORWARDED.fullmatch(name) and not _SECRET.search(name) and name not in JOB_VARIABLES)
    }


def _script(
    request: LaunchRequest,
    kind: type[SchedulerJob],
    folder: Path,
    skipped: Sequence[int],
    warn_after: int | None,
) -> str:
    settings = {
        "cwd": os.getcwd(),
        "folder": str(folder),
        "log": request.log_pattern,
        "command": request.command_pattern,
        "threads": str(request.threads or 1),
        "limits": exports(request.environment()),
        "claim": node_gpus.claim(request.gpus) if request.gpus and not kind.assigns_gpus else "",
        "warn_after": "" if warn_after is None else str(warn_after),
    }
    lines = ["#!/bin/bash", exports(forwarded(os.environ))]
    lines += [f"_job_{name}={shlex.quote(value)}" for name, value in settings.items()]
    if request.range_name:
        lines.append(f"_job_task=${kind.task_variable}")
        lines += [
            f"{name}=${{{name}//{request.range_name}/$_job_task}}" for name in ("_job_log", "_job_command")
        ]
    else:
        lines.append("_job_task=1")
    if skipped:
        lines.append(f"case $_job_task in {'|'.join(map(str, skipped))}) exit 0 ;; esac")
    lines += ["_job_warning=$_job_folder/$_job_task.warning", f'export {WARNING_FILE}="$_job_warning"']
    return "\n".join(lines) + "\n" + _BODY
