"""One look at a work folder: which of a request's steps are due, and whether they can run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.recipe import scripts
from detoxy.recipe.context import Context
from detoxy.recipe.lines import Line, misplaced, read_lines
from detoxy.recipe.plan import Plan, make_plan
from detoxy.recipe.records import REDO, Records
from detoxy.recipe.request import Request, listed
from detoxy.recipe.step import Step


@dataclass(frozen=True)
class Progress:
    """What a script's `conclude`, `problems` and `show` are given."""

    request: Request
    plan: Plan
    records: Records
    # The steps that this run stands for, up to the script's own line.
    chosen: list[Step]
    # Why each step of the plan that is not fresh is due.
    reasons: Mapping[str, str]

    @property
    def context(self) -> Context:
        return self.plan.context


class Run:
    def __init__(
        self, request: Request, lines: Sequence[Line] | None = None, done: Collection[str] = ()
    ) -> None:
        """The steps in `done` have been run by this call of run.sh, and count as fresh."""
        self.request, self._done = request, done
        self.plan = make_plan(request, lines)
        self.layout = self.plan.context.layout
        self.records = Records(self.layout)
        self._own_reasons: dict[str, str | None] = {}
        # What a script's `conclude` has raised. It stops only a run that covers the script's stage.
        self.faults: dict[Line, str] = {}
        for line in self.plan.lines:
            if line.script and line.stage <= request.stop_stage and (steps := self._concluding(line)):
                self.plan = self.plan.with_steps(steps)
        self.chosen = self.plan.chosen()

    def _concluding(self, line: Line) -> list[Step]:
        if not (module := scripts.module_of(line)):
            # A script with hooks keeps its name for its own step, which it may give later or in another run.
            kept = {each.script.stem for each in self.plan.lines if each.script and scripts.module_of(each)}
            steps = self.plan.steps.values()
            return [scripts.plain_step(line, self.layout.root, steps, self.plan.chosen(), kept)]
        try:
            if hasattr(module, "conclude"):
                return list(scripts.declared(line, "conclude", self.progress(line)))
        except UserError as error:
            self.faults[line] = str(error)
        return []

    def progress(self, line: Line) -> Progress:
        last = self.plan.lines.index(line)
        chosen = [step for step in self.plan.chosen() if self.plan.position(step) <= last]
        return Progress(self.request, self.plan, self.records, chosen, self._reasons())

    def _why_due(self, step: Step) -> str | None:
        if step.name not in self._own_reasons:
            if step.every_time:
                self._own_reasons[step.name] = "runs every time"
            elif step.name in listed(self.request.redo):
                self._own_reasons[step.name] = REDO
            else:
                self._own_reasons[step.name] = self.records.why_due(step)
        return self._own_reasons[step.name]

    def _reasons(self) -> dict[str, str]:
        reasons: dict[str, str] = {}
        for name, step in self.plan.steps.items():
            waits = (f"after {need}" for need in self.plan.needs[name] if need in reasons)
            if name not in self._done and (reason := self._why_due(step) or next(waits, None)):
                reasons[name] = reason
        return reasons

    @cached_property
    def reasons(self) -> dict[str, str]:
        """Why each step that is not fresh is due. One that follows a due step may turn out to be fresh."""
        return self._reasons()

    def wanted(self) -> list[Step]:
        """The chosen steps in the chosen stages."""
        return [step for step in self.chosen if self.request.covers(step.stage)]

    def due(self) -> list[tuple[Step, str]]:
        """The wanted steps that are not fresh, each with the reason."""
        return [(step, self.reasons[step.name]) for step in self.wanted() if step.name in self.reasons]

    def shell_lines(self) -> list[Line]:
        """The lines of the chosen stages that the shell runs by itself."""
        return [line for line in self.plan.lines if not line.script and self.request.covers(line.stage)]

    def warnings(self) -> list[str]:
        found = list(dict.fromkeys(warning for step in self.chosen for warning in step.warnings))
        own = self.request.recipe / "run.sh"
        if own.is_file() and own.resolve() not in self.request.shell_files and read_lines([own]):
            found.append(
                f"The stages of {own} do not run: call it, with `.` in place of its `DETOXY_PROGRAM=$0 exec`"
            )
        return found

    def objections(self, line: Line) -> list[str]:
        """What the `problems` of a line's script gives."""
        has_hook = hasattr(scripts.module_of(line), "problems")
        return scripts.ask(line, "problems", self.progress(line)) if has_hook else []

    def _request_problems(self) -> Iterator[str]:
        request, lines = self.request, self.plan.lines
        yield from dict.fromkeys(misplaced(lines, request.shell_files, request.recipe))
        # Only the shell can tell the number in `stage $n`.
        if request.stage > (last := max(line.stage for line in lines)) and all(line.script for line in lines):
            yield f"--stage is {request.stage}, but the last stage of {request.program} is {last}"
        yield from (fault for line, fault in self.faults.items() if request.covers(line.stage))
        wanted = {step.name for step in self.wanted()}
        for name in listed(request.redo):
            if name not in self.plan.steps:
                yield f"--redo: the chosen stages have no step '{name}'; {nearest(name, wanted)}"
            elif name not in wanted:
                stage = self.plan.steps[name].stage
                yield f"--redo: {name}, of stage {stage}, is not in the chosen stages and systems"

    def _order_problems(self, needed: list[Step]) -> Iterator[str]:
        request, position = replace(self.request, redo=""), self.plan.position
        if earlier := [step for step in needed if step.stage < request.stage]:
            first = min(earlier, key=lambda step: step.stage)
            why = f"{first.name}: {self.reasons[first.name]}"
            command = request.command(first.stage, request.stage - 1)
            yield f"stage {request.stage} needs stage {first.stage} ({why}). Run this first: {command}"
        for step in needed:
            for need in (
                self.plan.steps[name] for name in self.plan.needs[step.name] if name in self.reasons
            ):
                if position(need) > position(step) or need.stage > request.stop_stage:
                    yield f"{step.name} needs {need.name}, which run.sh has only later, in stage {need.stage}"

    def problems(self) -> list[str]:
        """What stands in the way of this run."""
        if refused := list(self._request_problems()):
            return refused
        due = [step for step, _ in self.due()]
        needed = [step for step in self.plan.closure(step.name for step in due) if step.name in self.reasons]
        # What a step lacks may yet come from a user's own line before it, which need not declare it.
        own = [*self.shell_lines(), *(step.line for step in due if step.revision is None)]
        foreseen = min(map(self.plan.lines.index, own), default=len(self.plan.lines))
        obstacles = (step.obstacle for step in needed if self.plan.position(step) <= foreseen)
        objections = (text for line in self.plan.lines for text in self.objections(line))
        return list(dict.fromkeys([*filter(None, obstacles), *self._order_problems(needed), *objections]))

    def check(self, steps: Collection[Step]) -> None:
        """Raise unless the steps of one line can run now."""
        names = {step.name for step in steps}
        for step in steps:
            if step.obstacle:
                raise UserError(step.obstacle)
            for need in self.plan.needs[step.name]:
                if need in self.reasons and need not in names:
                    raise UserError(
                        f"{step.name} needs {need} ({self.reasons[need]}), which run.sh has not run"
                    )
