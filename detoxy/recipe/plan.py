"""From a request to the steps that run.sh's scripts declare for it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path

from detoxy.config.profile import CONF, SHIPPED, find_profile, load_profile
from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.recipe.context import Context
from detoxy.recipe.lines import Line, read_lines
from detoxy.recipe.memo import forget, once_a_run
from detoxy.recipe.records import describe
from detoxy.recipe.request import DEFAULT_SEED, Request, listed
from detoxy.recipe.scripts import declared, module_of
from detoxy.recipe.step import Step
from detoxy.recipe.sweep import OWN_VALUE, Sweep
from detoxy.workdir import Layout

_profile = once_a_run(load_profile)


def _needs(step: Step, makers: dict[Path, str]) -> Iterable[str]:
    if step.needs is not None:
        return step.needs
    # A user's step may name a file in a folder that another step writes.
    folders = [] if step.revision else [folder for path in step.inputs for folder in path.parents]
    return {makers[path] for path in (*step.inputs, *folders) if path in makers} - {step.name}


def _check_folders(own: Iterable[Step], steps: Collection[Step]) -> None:
    """What a user's step owns is cleared before it runs, and must not take another's work with it."""
    for step in own:
        for folder, other in product(step.owned, steps):
            if other is not step and any(path.is_relative_to(folder) for path in other.outputs):
                raise UserError(
                    f"{step.line.script} would clear {folder}, which has the work of {other.name}; "
                    "name the files that it writes there, or a folder of its own"
                )


@dataclass(frozen=True)
class Plan:
    context: Context
    lines: Sequence[Line]
    # Each step comes after those that it needs.
    steps: dict[str, Step]
    needs: dict[str, list[str]]
    # With --sweep, the context of each value as it was written. That of the profile's own comes first.
    variants: dict[str, Context] = field(default_factory=dict)

    def with_steps(self, further: Iterable[Step]) -> "Plan":
        steps = dict(self.steps)
        for step in further:
            if (twin := steps.setdefault(step.name, step)) is not step:
                where = dict.fromkeys(str(each.line.script) for each in (twin, step))
                if step.experiment and twin.experiment:
                    raise UserError(
                        f"two entries of the profile are both called {step.experiment}; rename one"
                    )
                raise UserError(f"two steps are called {step.name}, in {' and '.join(where)}; rename one")
        makers: dict[Path, str] = {}
        for step in steps.values():
            for output in step.outputs:
                if (other := makers.setdefault(output, step.name)) != step.name:
                    raise UserError(f"the steps {other} and {step.name} both write {output}; rename one")
        _check_folders([step for step in steps.values() if step.revision is None], steps.values())
        needs = {name: sorted(_needs(step, makers)) for name, step in steps.items()}
        for name, needed in needs.items():
            if unknown := [each for each in needed if each not in steps]:
                raise UserError(f"{name} needs the unknown step '{unknown[0]}'; {nearest(unknown[0], steps)}")
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise UserError(f"these steps need each other: {', '.join(error.args[1])}") from error
        return replace(self, steps={name: steps[name] for name in order}, needs=needs)

    def closure(self, names: Iterable[str]) -> list[Step]:
        """The named steps and all that they need, in order."""
        wanted = set(names)
        for name in reversed(self.steps):
            if name in wanted:
                wanted.update(self.needs[name])
        return [step for name, step in self.steps.items() if name in wanted]

    def chosen(self) -> list[Step]:
        """The steps that --systems needs, and those that run whichever systems are chosen."""
        asked = set(self.context.systems)
        known = {name.lower() for step in self.steps.values() for name in step.systems}
        for name in sorted(asked - known):
            raise UserError(f"--systems: this profile has no '{name}'; {nearest(name, known)}")
        return self.closure(
            name
            for name, step in self.steps.items()
            if (asked & set(map(str.lower, step.systems)) if asked and step.systems else not step.on_demand)
        )

    def position(self, step: Step) -> int:
        return self.lines.index(step.line)


def declare(context: Context, lines: Sequence[Line]) -> Plan:
    steps = [step for line in lines for step in declared(line, "declare", context)]
    return Plan(context, lines, {}, {}).with_steps(steps)


def _changed_experiments(base: Plan, changed: Plan) -> frozenset[str]:
    root = base.context.layout.root
    differing: set[str] = set()
    for name, step in changed.steps.items():
        before = base.steps.get(name)
        same = before is not None and describe(before, root) == describe(step, root)
        if not same or differing.intersection(changed.needs[name]):
            differing.add(name)
            if before is not None and step.on_demand and step.experiment is None:
                raise UserError(
                    f"this would change {name}, which all tags and sweeps share; use another --workdir for it"
                )
    # A model that only has a further set to read is still the same model.
    known = {step.experiment for step in base.steps.values()}
    steps = (changed.steps[name] for name in differing)
    return frozenset(
        step.experiment
        for step in steps
        if step.experiment and (step.name in base.steps or step.experiment not in known)
    )


def _swept(plan: Plan, sweep: Sweep, context_with: Callable[[str], Context]) -> Plan:
    """Add the steps of a tagged run for each value. A value that changes nothing is the plain run."""
    own, variants = OWN_VALUE, dict[str, Context]()
    further: dict[str, Step] = {}
    for value in sweep.values:
        context = context_with(f"{sweep.key}={value}")
        if any(context.profile == other.profile for other in variants.values()):
            continue
        if tagged := _changed_experiments(plan, declare(context, plan.lines)):
            variants[value] = replace(context, layout=Layout(context.layout.root, sweep.tag(value), tagged))
            further |= declare(variants[value], plan.lines).steps
        else:
            own = value
    if not variants:
        raise UserError(f"--sweep: no value of {sweep.key} changes an experiment")
    plan = plan.with_steps(step for name, step in further.items() if name not in plan.steps)
    return replace(plan, variants={own: plan.context, **variants})


def lines_of(request: Request) -> list[Line]:
    """A script with hooks keeps one line: its first in the stages that are asked for, or else its first."""
    lines = read_lines(request.shell_files, request.recipe)
    kept = {line.script: line for line in reversed(lines)}
    kept |= {line.script: line for line in reversed(lines) if request.covers(line.stage)}
    return [line for line in lines if line is kept[line.script] or not module_of(line)]


def make_plan(request: Request, lines: Sequence[Line] | None = None) -> Plan:
    """A run that plans again gives its `lines`. Without them, all is looked at afresh."""
    if lines is None:
        forget()
        lines = lines_of(request)
    path = find_profile(request.profile, [request.recipe / "profiles", SHIPPED], request.start)
    first, *further = request.seeds
    systems = [name.lower() for name in listed(request.systems)]

    def context(overrides: str, seed: int, swept: str = "") -> Context:
        profile = _profile(path, overrides, request.start, swept)
        if request.labels:
            profile = replace(
                profile, labels=replace(profile.labels, tables=request.labels, data=None, corpus=None)
            )
        layout = Layout(request.workdir)
        return Context(
            profile, layout, request.recipe, CONF, request.corpora, seed, request.max_utts, further
        )

    asked = replace(context(request.overrides, first), systems=[] if systems == ["all"] else systems)
    plan = declare(asked, lines)
    if request.sweep:
        return _swept(plan, Sweep.parse(request.sweep), lambda more: context(request.overrides, first, more))
    if not request.tag:
        return plan
    tagged = _changed_experiments(declare(context("", DEFAULT_SEED), lines), plan)
    if not tagged:
        raise UserError(f"--tag {request.tag} marks nothing: no --overrides or --seed changes an experiment")
    return declare(replace(asked, layout=Layout(request.workdir, request.tag, tagged)), lines)
