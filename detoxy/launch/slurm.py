"""Slurm, through sbatch, squeue and scancel."""

from __future__ import annotations

import re
from pathlib import Path

from detoxy.launch.conf import Conf
from detoxy.launch.protocol import WARNING_SECONDS
from detoxy.launch.request import LaunchRequest
from detoxy.launch.scheduler import PRE_EMPTED, TIME_LIMIT, Phase, SchedulerJob, TaskState, Unreachable, ask

_RECEIPT = re.compile(r"^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?\s*$", re.MULTILINE)
_ROW = re.compile(r"^(\d+|N/A)\|(\w+)\|(.*)$", re.MULTILINE)
_ENDINGS = {
    "COMPLETED": "",
    "FAILED": "",
    "TIMEOUT": TIME_LIMIT,
    "DEADLINE": "time limit (deadline)",
    "OUT_OF_MEMORY": "out of memory",
    "CANCELLED": "cancelled",
    "PREEMPTED": PRE_EMPTED,
    "NODE_FAIL": "node lost",
    "BOOT_FAIL": "node lost (it did not boot)",
}
# Reasons for waiting. The first kind never clears by itself, and the second is ordinary queueing. Any
# other may need someone to act: there are two hundred, and each release adds some.
_HOPELESS = re.compile(r"DependencyNeverSatisfied|.*failed.requeued.held")
_ORDINARY = re.compile(
    r"None|Priority|Resources|BeginTime|Dependency|Cleaning|Prolog|JobArrayTaskLimit|WaitingForScheduling"
)
_HELD = ("REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD")


class SlurmJob(SchedulerJob):
    launcher = "slurm.pl"
    conf_name = "slurm.conf"
    task_variable = "SLURM_ARRAY_TASK_ID"
    assigns_gpus = True
    no_connection = re.compile(r"Unable to contact slurm controller \(connect failure\)")

    def __init__(self, job_id: str, cluster: str | None = None) -> None:
        super().__init__(job_id)
        self._where = [f"--clusters={cluster}"] if cluster else []

    @staticmethod
    def array_flags(tasks: range, options: dict[str, str]) -> list[str]:
        limit = options.pop("max_jobs_run", None)
        return ["--array", f"{tasks[0]}-{tasks[-1]}" + (f"%{limit}" if limit else "")]

    @staticmethod
    def option_flags(site: Conf, options: dict[str, str], request: LaunchRequest) -> list[str]:
        spread = ["--ntasks-per-node=1"] if request.nodes > 1 else []
        return [*(site.flags(name, value) for name, value in options.items()), *spread]

    @staticmethod
    def time_warning(submit_command: str) -> tuple[list[str], int | None]:
        return [] if "--signal" in submit_command else [f"--signal=B:USR1@{WARNING_SECONDS}"], None

    @staticmethod
    def path_flags(path: Path) -> list[str]:
        # sbatch expands % in the name, unless there is a backslash: then it unescapes those instead.
        name = str(path)
        name = name.replace("\\", "\\\\") if "\\" in name else name.replace("%", "%%")
        return ["--open-mode=append", "--output", name, "--error", name]

    @classmethod
    def from_receipt(cls, output: str) -> SlurmJob | None:
        match = _RECEIPT.search(output)
        return cls(match[1], match[2]) if match else None

    def states(self) -> dict[int, TaskState]:
        # squeue remembers an ended job for MinJobAge (five minutes), so no accounting database is needed.
        query = ["--noheader", "--array", "--states=all", "--format=%K|%T|%r", f"--jobs={self.id}"]
        try:
            listing = ask("squeue", *self._where, *query)
        except Unreachable as error:
            if "Invalid job id" in str(error):
                return {}
            raise
        rows = _ROW.findall(listing)
        return {1 if task == "N/A" else int(task): _state(name, reason) for task, name, reason in rows}

    def script(self) -> str:
        listing = ask(
            "squeue", *self._where, "--noheader", "--states=all", "--format=%o", f"--jobs={self.id}"
        )
        return listing.rstrip("\n").rpartition("\n")[2]

    def cancel(self) -> None:
        ask("scancel", *self._where, self.id)


def _state(name: str, reason: str) -> TaskState:
    if name in _ENDINGS:
        return TaskState(Phase.ENDED, _ENDINGS[name])
    if name in ("PENDING", *_HELD) and _HOPELESS.match(reason):
        return TaskState(Phase.STUCK, f"cannot start ({reason})")
    if name in _HELD or (name == "PENDING" and "held" in reason.lower()):
        cause = name if name in _HELD else reason
        return TaskState(Phase.ACTIVE, f"held ({cause}) until `scontrol release` frees it")
    if name == "PENDING" and not _ORDINARY.fullmatch(reason):
        return TaskState(Phase.ACTIVE, f"held up by {reason}")
    return TaskState(Phase.ACTIVE, name.lower() if name in ("SUSPENDED", "STOPPED") else "")
