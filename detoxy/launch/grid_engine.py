"""Grid Engine, through qsub, qstat, qacct and qdel."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import time
from pathlib import Path
from xml.etree import ElementTree

from detoxy.launch import grid_obstacles, grid_requests
from detoxy.launch.conf import Conf
from detoxy.launch.protocol import WARNING_SECONDS
from detoxy.launch.request import LaunchError, LaunchRequest
from detoxy.launch.scheduler import TIME_LIMIT, Phase, SchedulerJob, TaskState, Unreachable, ask

_RECEIPT = re.compile(r"^(?:Your job(?:-array)? (\d+)|(\d+)(?:\.\d+-\d+:\d+)?\s*$)", re.MULTILINE)
_TASKS = re.compile(r"(\d+)(?:-(\d+):(\d+))?")
_TIME = r"\d*:\d*:\d*|\d+"
# Values of qacct's `failed`, from sge_status(5).
_LIMIT_ENFORCED = "37"
_SIGNALLED = ("17", "100")
_RAN_TO_ITS_END = ("0", "12", "13", "14", "15", "16", "24", "25")
# Asking why a job waits costs the scheduler a dry run.
_FIRST_INQUIRY_SECONDS, _INQUIRY_SECONDS = 3.0, 600.0


class GridEngineJob(SchedulerJob):
    launcher = "queue.pl"
    conf_name = "queue.conf"
    task_variable = "SGE_TASK_ID"
    assigns_gpus = False
    no_connection = re.compile(r"unable to (send message to|contact) qmaster")
    accounting_seconds = 20  # the accounting file is written every 15 s by default

    def __init__(self, job_id: str) -> None:
        super().__init__(job_id)
        self._queued = TaskState(Phase.ACTIVE)
        self._next_inquiry = time.monotonic() + _FIRST_INQUIRY_SECONDS

    @staticmethod
    def array_flags(tasks: range, options: dict[str, str]) -> list[str]:
        return ["-t", f"{tasks[0]}:{tasks[-1]}"]

    @staticmethod
    def option_flags(site: Conf, options: dict[str, str], request: LaunchRequest) -> list[str]:
        return grid_requests.flags(site, options, request, _complexes)

    @staticmethod
    def time_warning(submit_command: str) -> tuple[list[str], int | None]:
        # A soft limit would signal every process of the job, and so kill those that do not expect it.
        limits = [_seconds(text) for text in re.findall(rf"\bh_rt=({_TIME})", submit_command)]
        return [], max(limits[-1] - WARNING_SECONDS, limits[-1] // 2) if limits else None

    @staticmethod
    def path_flags(path: Path) -> list[str]:
        # qsub reads these characters as host prefixes, lists and variables, and has no way to escape them.
        output = os.devnull if re.search(r"[:,$\s]", str(path)) else str(path)
        # It expands variables in the folder that -cwd names too. The script goes there by itself.
        start = ["-wd", "/"] if "$" in os.getcwd() else []
        return ["-j", "y", "-o", output, *start]

    @classmethod
    def from_receipt(cls, output: str) -> GridEngineJob | None:
        match = _RECEIPT.search(output)
        return cls(match[1] or match[2]) if match else None

    def states(self) -> dict[int, TaskState]:
        user = pwd.getpwuid(os.getuid()).pw_name
        try:
            listing = ElementTree.fromstring(ask("qstat", "-xml", "-f", "-ne", "-s", "prs", "-u", user))
        except ElementTree.ParseError as error:
            raise Unreachable(f"qstat printed no listing: {error}") from error
        if listing.tag != "job_info":  # some failures to reach qmaster come as XML too
            raise Unreachable(f"qstat failed: {' '.join(' '.join(listing.itertext()).split())}")
        states = {}
        for parent in listing.iter():
            for entry in parent.findall("job_list"):
                if entry.findtext("JB_job_number") == self.id:
                    state = self._state(entry.findtext("state", ""), queue=parent)
                    states.update(dict.fromkeys(_task_numbers(entry.findtext("tasks", "1")), state))
        return states

    def script(self) -> str:
        match = re.search(r"^script_file:\s*(.*)", ask("qstat", "-j", self.id), re.MULTILINE)
        return match[1] if match else ""

    def cancel(self) -> None:
        ask("qdel", self.id)

    def cause_of_death(self, task: int) -> str:
        try:
            listing = ask("qacct", "-j", self.id)
        except (Unreachable, LaunchError):  # no record yet, or this site keeps none
            return ""
        blocks = re.split(r"^=+$", listing, flags=re.MULTILINE)
        records = [dict(re.findall(r"^(\w+) +(.*?) *$", block, re.MULTILINE)) for block in blocks]
        ours = [record for record in records if record.get("taskid") in (str(task), "undefined")]
        return _cause(ours[-1]) if ours else ""

    def _state(self, letters: str, queue: ElementTree.Element) -> TaskState:
        if "E" in letters:
            match = re.search(r"^error reason\s+\d*:\s*(.*)", ask("qstat", "-j", self.id), re.MULTILINE)
            return TaskState(Phase.STUCK, f"error state ({match[1] if match else letters})")
        if "u" in queue.findtext("state", ""):
            # Not an ending: a node looks the same while its daemon restarts and the task runs on.
            return TaskState(Phase.ACTIVE, f"on {queue.findtext('name')}, whose node does not answer")
        if "q" not in letters:
            return TaskState(Phase.ACTIVE, "suspended" if set(letters) & set("sST") else "")
        if "h" in letters:
            return TaskState(Phase.ACTIVE, "held until `qrls` frees it, or the jobs that it waits for end")
        if time.monotonic() >= self._next_inquiry:
            self._next_inquiry = time.monotonic() + _INQUIRY_SECONDS
            with contextlib.suppress(Unreachable, LaunchError):  # the job may have ended meanwhile
                self._queued = grid_obstacles.find(self.id)
        return self._queued


def _complexes() -> str:
    """The site's resources, or nothing if it keeps qconf from its users."""
    try:
        return ask("qconf", "-sc")
    except (Unreachable, LaunchError) as error:
        if GridEngineJob.no_connection.search(str(error)):
            raise
        return ""


def _task_numbers(text: str) -> list[int]:
    """Expand a list such as `2,5-9:2`."""
    return [
        task
        for first, last, step in _TASKS.findall(text)
        for task in range(int(first), int(last or first) + 1, int(step or 1))
    ]


def _seconds(text: str) -> int:
    return sum(int(part or 0) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _time_limits(record: dict[str, str]) -> list[int]:
    """Those that the job asked for, and those of its queue."""
    limits = re.findall(r"\b[hs]_rt=(\d+)", record.get("category", ""))
    with contextlib.suppress(Unreachable, LaunchError):
        queue = ask("qconf", "-sq", f"{record.get('qname')}@{record.get('hostname')}")
        limits += re.findall(rf"^[hs]_rt\s+({_TIME})", queue, re.MULTILINE)
    return [_seconds(limit) for limit in limits]


def _cause(record: dict[str, str]) -> str:
    code, _, description = (part.strip() for part in record.get("failed", "0").partition(":"))
    if code in _RAN_TO_ITS_END:
        return ""
    if code != _LIMIT_ENFORCED and code not in _SIGNALLED:
        return f"lost by its node ({description})"
    # The code does not tell one limit from another, so compare the time used with the time allowed.
    used = re.match(r"\d+", record.get("ru_wallclock", ""))
    if used and any(int(used[0]) >= limit for limit in _time_limits(record)):
        return TIME_LIMIT
    usage = f"after {record.get('ru_wallclock')}, at {record.get('maxvmem')} of memory"
    if code == _LIMIT_ENFORCED:
        return f"over a memory or time limit, {usage}"
    return f"cancelled, or killed on its node, {usage}"
