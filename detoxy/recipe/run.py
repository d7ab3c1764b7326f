"""One call of run.sh: which of its steps are due, and whether they can run."""

from dataclasses import dataclass
from functools import cached_property

from detoxy.config.typed import nearest
from detoxy.corpora.release import is_release
from detoxy.datadir.split import is_held_out
from detoxy.errors import UserError
from detoxy.recipe.classifier_steps import SpeechSystem, stress_step
from detoxy.recipe.final_steps import EXPORT, REPORT, best_on_dev, export_step, report_step
from detoxy.recipe.leaks import leak
from detoxy.recipe.plan import make_plan
from detoxy.recipe.records import Records
from detoxy.recipe.request import Request
from detoxy.recipe.step import Step
from detoxy.report.contents import Contents, SystemRow


@dataclass
class Run:
    request: Request

    def __post_init__(self) -> None:
        self.plan = make_plan(self.request)
        self.layout = self.plan.context.layout
        self.records = Records(self.layout)
        self.chosen = self.plan.chosen(self.request.systems)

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

    def _covered(self, finished_only: bool = False) -> list[Step]:
        """The chosen steps, and whichever others of the profile are up to date."""
        chosen = set() if finished_only else {step.name for step in self.chosen}
        return [step for name, step in self.plan.steps.items() if name in chosen or name not in self.reasons]

    def contents(self, finished_only: bool = False) -> Contents:
        """The table: the chosen systems, and whichever others in the work folder are up to date."""
        covered, profile = self._covered(finished_only), self.plan.context.profile
        others = {name: each for name, each in self.records.current().items() if name not in self.plan.steps}
        rows = [*(step.row for step in covered), *(record.row for record in others.values())]
        names = {row.name for row in rows if row}
        shown = [row for row in rows if row and (row.repeats or row.name) in names]
        shown.sort(key=lambda row: row.name)
        probes = [self.plan.probes[step.name] for step in covered if step.name in self.plan.probes]
        # A text model may have learnt from recognised words, even if it is shown only on the reference.
        behind = self.plan.closure(step.name for step in covered if step.row)
        has_audio = any(step.script == "decode" for step in behind) or bool(probes)
        has_audio |= not all(row.system.startswith("gold_") for row in shown)
        return Contents(
            shown,
            [name for name in self.plan.sets if name != "train"],
            has_audio and profile.labels.audio == "synthetic" and not profile.labels.data,
            profile.notes,
            probes,
            profile.report.clips,
            profile.labels.split == "disjoint",
            self._stressed(shown, {*(step.name for step in covered), *others}),
            profile.language,
            profile.report.embed_audio,
        )

    def _stressed(self, rows: list[SystemRow], done: set[str]) -> list[str]:
        """In the profile's order. The rows are sorted, so a system comes before its tagged runs."""
        systems = dict.fromkeys(self.plan.context.profile.robustness.systems)
        scored = [row for row in rows if stress_step(row.name) in done]
        return [row.name for system in systems for row in scored if row.system == system]

    def _to_export(self) -> SpeechSystem | None:
        """Until every candidate has been scored, any of them stands for the best."""
        systems, named = self.plan.speech_systems, self.plan.context.profile.export.system
        steps = {step.row.name: step for step in self._covered() if step.row and step.row.name in systems}
        if named:
            if (name := self.layout.name(named)) not in systems:
                raise UserError(
                    f"export.system is '{named}', which is no speech system; {nearest(named, systems)}"
                )
            if name not in steps:
                raise UserError(f"export.system is '{named}', which has not been run; add it to --systems")
            return systems[name]
        candidates = [systems[name] for name in steps if not systems[name].row.repeats]
        if len(candidates) > 1 and not any(step.name in self.reasons for step in steps.values()):
            return best_on_dev(candidates, self.layout)
        return next(iter(candidates), None)

    def wanted(self) -> list[Step]:
        """The chosen steps in the chosen stages."""
        steps = [step for step in self.chosen if self._in_range(step.stage)]
        if self.request.stop_stage >= REPORT:
            contents = self.contents()
            if self._in_range(REPORT) and (contents.rows or contents.probes):
                steps.append(report_step(contents, self.layout, self.records))
            if self._in_range(EXPORT) and (system := self._to_export()):
                steps.append(export_step(system, contents, self.plan.context))
        return steps

    def due(self) -> list[tuple[Step, str]]:
        """The wanted steps that are not fresh, each with the reason."""
        due: list[tuple[Step, str]] = []
        for step in self.wanted():
            if step.name in self.plan.steps:
                reason = self.reasons.get(step.name)
            else:
                waits = any(each.name in self.plan.steps for each, _ in due)
                reason = self.records.why_due(step) or ("after the scores" if waits else None)
            if reason:
                due.append((step, reason))
        return due

    def warnings(self) -> list[str]:
        return [warning for step in self.chosen for warning in step.warnings]

    def leak(self) -> str | None:
        """Whether the archives that this run uses, as far as they are made, have train's audio elsewhere."""
        in_reach = (step.name for step in self.chosen if step.stage <= self.request.stop_stage)
        made = {name for name in in_reach if name not in self.reasons}
        held_out = [name for name in self.plan.sets if is_held_out(name) and f"dump_{name}" in made]
        if not held_out or "dump_train" in self.reasons or not self._has_own_recordings():
            return None
        return leak(self.layout, held_out)

    def _has_own_recordings(self) -> bool:
        """The release must run as it was published, and a synthetic clip only repeats its sentence."""
        labels = self.plan.context.profile.labels
        if labels.data:
            return True
        return labels.audio == "corpora" and labels.tables is not None and not is_release(labels.tables)

    def problems(self) -> list[str]:
        """What stands in the way of this run."""
        request = self.request
        # The report and the export read every chosen system.
        final = request.stop_stage >= REPORT
        in_range = (step.name for step in self.chosen if self._in_range(step.stage) or final)
        needed = [step for step in self.plan.closure(in_range) if step.name in self.reasons]
        problems = list(dict.fromkeys(step.obstacle for step in needed if step.obstacle))
        if earlier := [step for step in needed if step.stage < request.stage]:
            first = min(earlier, key=lambda step: step.stage)
            why = f"{first.name}: {self.reasons[first.name]}"
            command = request.command(first.stage, request.stage - 1)
            problems.append(
                f"stage {request.stage} needs stage {first.stage} ({why}). Run this first: {command}"
            )
        return [*problems, *filter(None, [self.leak()])]
