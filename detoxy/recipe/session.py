"""One call of run.sh, from its start to its last line. A single process serves all of its `steps`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.errors import UserError
from detoxy.launch.submit import Launcher
from detoxy.recipe import memo, scripts
from detoxy.recipe.estimates import gpu_warnings
from detoxy.recipe.execute import execute
from detoxy.recipe.gpu_check import check_cluster_gpus
from detoxy.recipe.jobs import launcher_for, size_jobs
from detoxy.recipe.lines import Line, locate
from detoxy.recipe.plan import lines_of
from detoxy.recipe.request import Request, listed
from detoxy.recipe.run import Run
from detoxy.recipe.status import note_command, store_request
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

log = logging.getLogger(__name__)


def check_launcher(launcher: Launcher, steps: Sequence[Step], layout: Layout) -> None:
    """Called before any work, so that a lack of GPUs does not come to light stages later."""
    jobs = size_jobs(steps, launcher, layout)
    for warning in gpu_warnings(steps, launcher):
        log.warning("%s", warning)
    if not launcher.is_local and any(job.size.gpus for job in jobs):
        check_cluster_gpus(launcher, layout)


class Session:
    def __init__(self, request: Request, cuda_cmd: str) -> None:
        """Check that the run can go through. The work folder must have been taken."""
        self._request, self._lines = replace(request, redo=""), lines_of(request)
        self._launchers: dict[str, Launcher] = {}
        # The steps that have run, and the place in `_lines` of the last `steps`.
        self._done: set[str] = set()
        self._last = -1

        run = Run(request, self._lines)
        self._cluster = run.plan.context.profile.cluster
        launcher = self._launcher(cuda_cmd)
        run.records.claim(run.plan.steps.values())
        for warning in run.warnings():
            log.warning("%s", warning)
        if problems := run.problems():
            raise UserError("\n".join(problems))
        due = [step for step, _ in run.due()]
        check_launcher(launcher, due, run.layout)
        store_request(request, run.layout)
        for name in listed(request.redo):
            run.records.outdate(name)
        if due or run.shell_lines() or any(step.line.arguments is None for step in run.wanted()):
            note_command(request, run.layout)
        else:
            log.info("Everything in these stages is up to date")
        run.records.save_digests()
        # The last look at the work folder, while nothing has been run since.
        self._run: Run | None = run

    def _launcher(self, cmd: str) -> Launcher:
        if cmd not in self._launchers:
            self._launchers[cmd] = launcher_for(cmd, self._request, self._cluster)
        return self._launchers[cmd]

    def _look(self, stage: int) -> Run:
        if self._run is None or self._run.request.stop_stage < stage:
            self._run = Run(replace(self._request, stop_stage=stage), self._lines, self._done)
        return self._run

    def _look_again(self) -> None:
        """After something that may have changed any file."""
        memo.forget()
        self._run = None

    def _place(self, script: str, stage: int, cwd: Path) -> int:
        """Where the shell has come to. It has the last word: a line that was not foreseen is added."""
        folders = [cwd, *(file.parent for file in reversed(self._request.shell_files))]
        paths = [(folder / script).resolve() for folder in folders]
        path, folder = locate(script, folders)
        for place in range(self._last + 1, len(self._lines)):
            line = self._lines[place]
            if not (line.script and self._request.covers(line.stage)):
                continue
            # A recipe may have a script of the same name as one of the checkout's.
            if line.script == path or (line.script in paths and line.stage == stage):
                return place
            # The shell cannot have passed over one of the checkout's stages.
            if line.stage > stage and line.file == self._request.shell_files[0]:
                break
        stage = min(max(stage, self._request.stage), self._request.stop_stage)
        line = Line(stage, path, (), folder, script, -len(self._lines))
        if scripts.module_of(line):
            self._lines = [
                each if each.script != path else replace(each, script=None) for each in self._lines
            ]
        self._lines.insert(self._last + 1, line)
        self._look_again()
        return self._last + 1

    def steps(self, cmd: str, script: str, arguments: Sequence[str], stage: int, cwd: Path) -> None:
        """Run the steps of a script that are due. `stage` is the one that the shell last entered."""
        place = self._place(script, stage, cwd)
        if not all(line.script for line in self._lines[self._last + 1 : place]):
            self._look_again()
        if scripts.module_of(self._lines[place]):
            if arguments:
                raise UserError(f"{script} declares its own arguments, so run.sh can give it none")
        elif tuple(arguments) != self._lines[place].arguments:
            self._lines[place] = replace(self._lines[place], arguments=tuple(arguments))
            self._run = None
        self._last, line = place, self._lines[place]

        run = self._look(line.stage)
        if line in run.faults:
            raise UserError(run.faults[line])
        if due := [step for step, _ in run.due() if step.line == line]:
            run.check(due)
            launcher, self._run = self._launcher(cmd), None
            try:
                execute(size_jobs(due, launcher, run.layout), launcher, run.records, run.plan.needs)
            finally:
                if any(step.revision is None for step in due):
                    self._look_again()
            self._done.update(step.name for step in due)
        module = scripts.module_of(line)
        if due and hasattr(module, "problems") and (problems := self._look(line.stage).objections(line)):
            raise UserError("\n".join(problems))
        if hasattr(module, "show"):
            scripts.ask(line, "show", self._look(line.stage).progress(line))
