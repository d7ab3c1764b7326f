"""Decides when each task of a cluster job has ended, and how.

Two witnesses are heard. A task's own report is cheap to read and settles a success. Any other ending waits
for the scheduler, which alone knows whether the task was killed and whether it will run again.
"""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from detoxy.launch.job_folder import JobFolder, TaskReport
from detoxy.launch.protocol import SAVED
from detoxy.launch.scheduler import (
    PRE_EMPTED,
    STOPPED_TO_SAVE,
    TIME_LIMIT,
    Phase,
    SchedulerJob,
    TaskState,
    Unreachable,
)

FIRST_QUERY_SECONDS = 0.5
SLOWEST_QUERY_SECONDS = 10.0
SLOWEST_RETRY_SECONDS = 60.0
_BACK_OFF = 1.5
_CAUSES_BY_STATUS = {
    SAVED: STOPPED_TO_SAVE,
    128 + signal.SIGKILL: "killed, perhaps for lack of memory",
    128 + signal.SIGUSR1: TIME_LIMIT,  # Grid Engine's soft limit
}


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    cause: str = ""  # set when the task did not end of its own accord

    @property
    def interrupted(self) -> bool:
        """Whether running the task again is all that it needs, and nobody has asked for it to end."""
        return self.cause in (TIME_LIMIT, PRE_EMPTED, STOPPED_TO_SAVE)


class Watch:
    """Call `look` until `waiting` is empty. `lag` is how many seconds late a node's files may appear."""

    def __init__(
        self,
        job: SchedulerJob,
        folder: JobFolder,
        tasks: Iterable[int],
        lag: float,
        say: Callable[[str], None],
    ) -> None:
        self.waiting = set(tasks)
        self.outcomes: dict[int, Outcome] = {}
        self._job, self._folder, self._lag, self._say = job, folder, lag, say
        self._reports: dict[int, TaskReport] = {}
        self._gone_since: dict[int, float] = {}
        self._notices: set[str] = set()
        self._interval = FIRST_QUERY_SECONDS
        self._last_query: float | None = None
        self._unreachable = False

    def look(self, now: float) -> None:
        self._read_reports()
        if self._last_query is None:
            self._last_query = now
        if not self.waiting or now < self._last_query + self._interval:
            return
        self._last_query = now
        try:
            states = self._job.states()
        except Unreachable as error:
            if not self._unreachable:
                self._say(f"{error}; still waiting for job {self._job.id}")
            self._unreachable = True
            self._interval = min(self._interval * 2, SLOWEST_RETRY_SECONDS)
            return
        self._unreachable = False
        self._interval = min(self._interval * _BACK_OFF, SLOWEST_QUERY_SECONDS)
        self._read_reports()  # a task may have ended while the scheduler was answering
        for task in sorted(self.waiting):
            outcome = self._judge(task, states.get(task, TaskState(Phase.ENDED)), now)
            if outcome:
                self._settle(task, outcome)

    def _read_reports(self) -> None:
        for task, report in self._folder.reports(self.waiting).items():
            if report.succeeded:
                self._settle(task, Outcome(True))
            elif report.status is not None and report != self._reports.get(task):
                self._interval = FIRST_QUERY_SECONDS
            self._reports[task] = report

    def _judge(self, task: int, state: TaskState, now: float) -> Outcome | None:
        if state.phase is Phase.ACTIVE:
            self._gone_since.pop(task, None)
            if state.reason and state.reason not in self._notices:
                self._notices.add(state.reason)
                self._say(f"job {self._job.id} is {state.reason}; still waiting")
            return None
        if state.reason:
            return Outcome(False, state.reason)

        report = self._reports.get(task)
        if report and report.status is not None:
            if report.signalled:
                return Outcome(False, "stopped by a signal")
            return Outcome(False, _CAUSES_BY_STATUS.get(report.status, ""))
        cause = self._job.cause_of_death(task)
        if cause:
            return Outcome(False, cause)
        patience = max(self._lag, self._job.accounting_seconds if report else 0)
        if now - self._gone_since.setdefault(task, now) < patience:
            return None
        return Outcome(False, "killed, or its node was lost" if report else "cancelled, or could not start")

    def _settle(self, task: int, outcome: Outcome) -> None:
        self.waiting.remove(task)
        self.outcomes[task] = outcome
        if outcome.cause:
            self._say(f"job {self._job.id}, task {task}: {outcome.cause}")
