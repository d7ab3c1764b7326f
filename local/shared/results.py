"""Which systems the table, the report and the export cover. That depends on what a work folder holds."""

from typing import Any

from detoxy.config.typed import Origin, convert, load, nearest
from detoxy.errors import UserError
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.report.contents import Contents, SystemRow
from local.shared.choosing import all_systems, best_of_sweep, merit_on_dev
from local.shared.labelled import is_synthetic, scored_sets
from local.shared.notes import model_notes
from local.shared.systems import PlannedSystem, stress_step


def scoring_needs(progress: Progress) -> list[str]:
    """What a step that reads every chosen system needs."""
    return [step.name for step in progress.chosen if step.systems or isinstance(step.about, SystemRow)]


def _covered(progress: Progress, finished_only: bool = False) -> list[Step]:
    """The chosen steps, and whichever others of the profile are up to date."""
    chosen = set() if finished_only else {step.name for step in progress.chosen}
    return [
        step for name, step in progress.plan.steps.items() if name in chosen or name not in progress.reasons
    ]


def table_contents(progress: Progress, finished_only: bool = False) -> Contents:
    """The chosen systems, and whichever others in the work folder are up to date."""
    context, plan, profile = progress.context, progress.plan, progress.context.profile
    covered = _covered(progress, finished_only)
    scoring = [step for step in covered if isinstance(step.about, SystemRow)]
    others = {name: each for name, each in progress.records.current().items() if name not in plan.steps}
    rows = [step.about for step in scoring]
    rows += (
        convert(SystemRow, record.about, Origin(f"the record of {name}", context.layout.root))
        for name, record in others.items()
        if isinstance(record.about, dict) and "system" in record.about
    )
    names = {row.name for row in rows}
    shown = sorted((row for row in rows if (row.repeats or row.name) in names), key=lambda row: row.name)
    probes = [step.outputs[0].parent.name for step in covered if step.script == "probe_layers"]
    # A text model may have learnt from recognised words, even if it is shown only on the reference.
    has_audio = any(step.script == "decode" for step in plan.closure(step.name for step in scoring))
    has_audio |= bool(probes) or not all(row.system.startswith("gold_") for row in shown)
    # In the profile's order. The rows are sorted, so a system comes before its tagged runs.
    done = {*(step.name for step in covered), *others}
    stressed = [
        row.name
        for system in dict.fromkeys(profile.robustness.systems)
        for row in shown
        if row.system == system and stress_step(row.name) in done
    ]
    return Contents(
        shown,
        scored_sets(context),
        has_audio and is_synthetic(context),
        [*model_notes(context, shown), *profile.notes],
        probes,
        profile.report.clips,
        profile.labels.split == "disjoint",
        stressed,
        profile.language,
        profile.report.embed_audio,
    )


def system_to_export(progress: Progress) -> PlannedSystem[Any] | None:
    """Until every candidate has been scored, any of them stands for the best."""
    context, layout = progress.context, progress.context.layout
    best = best_of_sweep(progress)
    systems = {each.row.name: best.get(each.row.name, each) for each in all_systems(context) if each.folders}
    scoring = (step for step in _covered(progress) if isinstance(step.about, SystemRow))
    steps = {step.about.name: step for step in scoring if step.about.name in systems}
    if named := context.profile.export.system:
        if (name := layout.name(named)) not in systems:
            is_text = any(each.row.name == name for each in all_systems(context))
            advice = "set export.recogniser to give it a recogniser" if is_text else nearest(named, systems)
            raise UserError(f"export.system is '{named}', which is no speech system; {advice}")
        if name not in steps:
            raise UserError(f"export.system is '{named}', which has not been run; add it to --systems")
        return systems[name]
    candidates = [systems[name] for name in steps if not systems[name].row.repeats]
    if len(candidates) > 1 and not any(step.name in progress.reasons for step in steps.values()):
        # Among equals, the one that was exported before stays.
        before = layout.settings(layout.export.name)
        last = load(Contents, before).rows[0].name if before.exists() else None
        return max(candidates, key=lambda each: (merit_on_dev(each.row.name, layout), each.row.name == last))
    return next(iter(candidates), None)
