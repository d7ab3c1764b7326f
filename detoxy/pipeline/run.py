"""One call of run.sh: which of its steps are due, and whether they can run."""

import fcntl
import os
from dataclasses import dataclass
from functools import cached_property

from detoxy.config.schema import Resources
from detoxy.errors import UserError
from detoxy.pipeline.plan import make_plan
from detoxy.pipeline.records import Records
from detoxy.pipeline.request import Request
from detoxy.pipeline.step import Step
from detoxy.report.contents import Contents

# The descriptor on which run.sh keeps the work folder's lock file open.
LOCK = 9


@dataclass
class Run:
    request: Request

    def __post_init__(self) -> None:
        self.plan = make_plan(self.request)
        self.layout = self.plan.context.layout
        self.records = Records(self.layout)
        self.chosen = self.plan.chosen(self.request.systems)

    def lock(self) -> None:
        """Take the work folder. The kernel gives it back when run.sh and its jobs end, however they do."""
        try:
            fcntl.flock(LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(LOCK, 200, 0).decode().strip()
            raise UserError(
                f"another run ({holder}) is using {self.layout.root}; wait for it or stop it"
            ) from None
        os.ftruncate(LOCK, 0)
        os.write(LOCK, f"process {os.getppid()} on {os.uname().nodename}\n".encode())

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each step that is not fresh is due. One that follows a due step may turn out to be fresh."""
        reasons: dict[str, str] = {}
        for name, step in self.plan.steps.items():
            waits_for = [need for need in self.plan.needs[name] if need in reasons]
            if reason := self.records.why_due(step) or (waits_for and f"after {waits_for[0]}"):
                reasons[name] = reason
        return reasons

    def _in_range(self, stage: int) -> bool:
        return self.request.stage <= stage <= self.request.stop_stage

    def contents(self, finished_only: bool = False) -> Contents:
        """The table: the chosen systems, and whichever others in the work folder are up to date."""
        chosen = set() if finished_only else {step.name for step in self.chosen}
        steps = self.plan.steps
        rows = [step.row for name, step in steps.items() if name in chosen or name not in self.reasons]
        rows += [record.row for name, record in self.records.current().items() if name not in steps]
        profile = self.plan.context.profile
        return Contents(
            sorted(filter(None, rows), key=lambda row: row.name),
            [name for name in self.plan.sets if name != "train"],
            profile.labels.audio == "synthetic" and not profile.labels.data,
            profile.notes,
        )

    def _report(self) -> Step | None:
        contents, root = self.contents(), self.layout.root
        if not (contents.rows and self._in_range(7)):
            return None
        out = root / "exp" / "report"
        outputs = [out / "results.json", out / "RESULTS.md"]
        inputs = [root / path for path in contents.files()]
        return Step(
            "report",
            7,
            "report",
            [root, out],
            inputs,
            outputs,
            outputs,
            contents,
            resources=Resources(memory_gb=1),
        )

    def wanted(self) -> list[Step]:
        """The chosen steps in the chosen stages."""
        report = self._report()
        return [step for step in self.chosen if self._in_range(step.stage)] + ([report] if report else [])

    def due(self) -> list[tuple[Step, str]]:
        """The wanted steps that are not fresh, each with the reason."""
        due: list[tuple[Step, str]] = []
        for step in self.wanted():
            if step.name in self.plan.steps:
                reason = self.reasons.get(step.name)
            else:
                reason = self.records.why_due(step) or ("after the scores" if due else None)
            if reason:
                due.append((step, reason))
        return due

    def problems(self) -> list[str]:
        """What stands in the way of this run."""
        request = self.request
        # The report reads every chosen system.
        in_range = (step.name for step in self.chosen if self._in_range(step.stage) or self._in_range(7))
        needed = [step for step in self.plan.closure(in_range) if step.name in self.reasons]
        problems = list(dict.fromkeys(step.obstacle for step in needed if step.obstacle))
        if earlier := [step for step in needed if step.stage < request.stage]:
            first = min(earlier, key=lambda step: step.stage)
            why = f"{first.name}: {self.reasons[first.name]}"
            command = request.command(first.stage, request.stage - 1)
            problems.append(
                f"stage {request.stage} needs stage {first.stage} ({why}). Run this first: {command}"
            )
        return problems
