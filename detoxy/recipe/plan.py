"""From a request to the steps that it needs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from detoxy.config.profile import CONF, SECTIONS, SHIPPED, find_profile, load_profile
from detoxy.config.schema import Profile
from detoxy.config.typed import nearest
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.errors import UserError
from detoxy.recipe.classifier_steps import ROBUSTNESS, ClassifierSteps, SpeechSystem
from detoxy.recipe.context import Context
from detoxy.recipe.data_steps import corpus_steps, labelled_steps
from detoxy.recipe.dump_steps import dump_steps
from detoxy.recipe.own_steps import own_steps
from detoxy.recipe.records import describe
from detoxy.recipe.request import DEFAULT_SEED, NAME, Request
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

_RESERVED = {"train", "dev", "test", "test_trigger", "text", "gold", "report", "references"}
_RESERVED |= {AUGMENTED, CONDITIONS, ROBUSTNESS}


@dataclass(frozen=True)
class Plan:
    context: Context
    sets: list[str]
    # Each step comes after those that it needs.
    steps: dict[str, Step]
    needs: dict[str, list[str]]
    targets: dict[str, list[str]]
    speech_systems: dict[str, SpeechSystem]
    # For the step of each probe, its folder under exp/.
    probes: dict[str, str]

    def closure(self, names: Iterable[str]) -> list[Step]:
        """The named steps and all that they need, in order."""
        wanted = set(names)
        for name in reversed(self.steps):
            if name in wanted:
                wanted.update(self.needs[name])
        return [step for name, step in self.steps.items() if name in wanted]

    def chosen(self, systems: str) -> list[Step]:
        """The steps that --systems needs."""
        names = [name.strip().lower() for name in systems.split(",") if name.strip()]
        targets = {name.lower(): steps for name, steps in self.targets.items()}
        if names in ([], ["all"]):
            names = list(targets)
        for name in names:
            if name == ROBUSTNESS and name not in targets:
                raise UserError(
                    "--systems robustness has nothing to test; name systems in robustness.systems"
                )
            if name not in targets:
                raise UserError(f"--systems: this profile has no '{name}'; {nearest(name, self.targets)}")
        return self.closure(step for name in names for step in targets[name])


def _check_names(profile: Profile) -> None:
    for section in SECTIONS:
        for name in getattr(profile, section):
            if not NAME.fullmatch(name) or name in _RESERVED:
                raise UserError(
                    f"{section}.{name}: a name is letters, digits, '_', '.' or '-', "
                    f"and none of {', '.join(sorted(_RESERVED))}"
                )


def _build(context: Context) -> Plan:
    _check_names(context.profile)
    sets, labelled = (own_steps if context.profile.labels.data else labelled_steps)(context)
    models = ClassifierSteps(context, sets)
    listed = [*labelled, *corpus_steps(context, sets), *dump_steps(context, sets), *models.steps.values()]
    steps = {step.name: step for step in listed}
    makers = {output: step.name for step in listed for output in step.outputs}
    needs = {step.name: sorted({makers[path] for path in step.inputs if path in makers}) for step in listed}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise UserError(f"these steps need each other: {', '.join(error.args[1])}") from error
    ordered = {name: steps[name] for name in order}
    return Plan(context, sets, ordered, needs, models.targets, models.speech_systems, models.probes)


def _changed_experiments(base: Plan, changed: Plan) -> frozenset[str]:
    root = base.context.layout.root
    differing: set[str] = set()
    for name, step in changed.steps.items():
        before = base.steps.get(name)
        same = before is not None and describe(before, root) == describe(step, root)
        if not same or differing.intersection(changed.needs[name]):
            differing.add(name)
            if before is not None and step.experiment is None:
                raise UserError(
                    f"the overrides change {name}, which tags share; use another --workdir instead of --tag"
                )
    # A model that only has a further set to read is still the same model.
    known = {step.experiment for step in base.steps.values()}
    steps = (changed.steps[name] for name in differing)
    return frozenset(
        step.experiment
        for step in steps
        if step.experiment and (step.name in base.steps or step.experiment not in known)
    )


def make_plan(request: Request) -> Plan:
    path = find_profile(request.profile, [request.recipe / "profiles", SHIPPED], request.start)
    first, *further = request.seeds

    def context(overrides: str, seed: int) -> Context:
        profile = load_profile(path, overrides, request.start)
        if request.labels:
            profile = replace(profile, labels=replace(profile.labels, tables=request.labels, data=None))
        layout = Layout(request.workdir)
        return Context(
            profile, layout, request.recipe, CONF, request.corpora, seed, request.max_utts, further
        )

    plan = _build(context(request.overrides, first))
    if not request.tag:
        return plan
    tagged = _changed_experiments(_build(context("", DEFAULT_SEED)), plan)
    if not tagged:
        raise UserError(f"--tag {request.tag} marks nothing: no --overrides or --seed changes an experiment")
    return _build(replace(plan.context, layout=Layout(request.workdir, request.tag, tagged)))
