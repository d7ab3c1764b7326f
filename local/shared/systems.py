"""The systems of a profile, a row for each seed: end-to-end classifiers, cascades and fusions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from detoxy.config.schema import EndToEnd, Fusion, Resources, TextModel
from detoxy.config.typed import nearest
from detoxy.datadir.copies import CONDITIONS
from detoxy.errors import UserError
from detoxy.models.design import design_of
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.report import descriptions
from detoxy.report.contents import SystemRow
from local.shared.labelled import scored_sets
from local.shared.names import ROBUSTNESS
from local.shared.speeds import scoring_seconds
from local.shared.weights import recogniser, weights

# Enough to train one linear layer, and to copy the encoder that is saved with it.
FOR_A_HEAD = Resources(memory_gb=4)
Config = TypeVar("Config", EndToEnd, TextModel)


@dataclass(frozen=True)
class PlannedSystem(Generic[Config]):
    # Its folder under exp/, without any tag.
    experiment: str
    config: Config
    seed: int
    row: SystemRow
    # Its classifier, and that of the first seed.
    model: Path
    first_model: Path
    # For a cascade on recognised words, the recogniser's name in the profile.
    asr: str | None = None
    # What an export is made from, by role: `speech`, `asr` and `text`, or all. Nothing, if it reads no audio.
    folders: dict[str, Path] = field(default_factory=dict)
    # The starting weights of those.
    origins: list[str] = field(default_factory=list)
    # For a fusion: the experiments of its end-to-end system and its cascade, and the weight of the first.
    parts: list[str] = field(default_factory=list)
    weight: float | None = None


def is_taught(system: PlannedSystem[Any]) -> bool:
    return isinstance(system.config, EndToEnd) and system.config.taught > 0


def seeds(context: Context) -> Iterator[tuple[str, int]]:
    """Each seed, after what the names of its experiments end with."""
    yield "", context.seed
    yield from ((f"_seed{seed}", seed) for seed in context.further_seeds)


def _row(
    context: Context, system: str, suffix: str, asr: str | None, trained: str | None, models: list[str]
) -> SystemRow:
    name = context.layout.name
    repeats = name(system) if suffix else None
    return SystemRow(
        name(system + suffix), system, asr and name(f"asr_{asr}"), trained and name(trained), repeats, models
    )


def end_to_end_systems(context: Context) -> Iterator[PlannedSystem[EndToEnd]]:
    titles = descriptions.speech_classifiers(context.profile)
    for name, config in context.profile.e2e.items():
        if design_of(config, f"e2e.{name}").reads_means and config.model:
            config = replace(config, resources=FOR_A_HEAD)
        for suffix, seed in seeds(context):
            model, first = (context.layout.model(each) for each in (name + suffix, name))
            row = _row(context, name, suffix, None, name + suffix, [titles[name]])
            origins = [str(config.model)] if config.model else []
            yield PlannedSystem(
                name + suffix, config, seed, row, model, first, None, {"speech": model}, origins
            )


def text_weights(context: Context, config: TextModel) -> tuple[str, bool]:
    """The weights that a text model starts from, and whether it is trained."""
    if (
        list(config.sets) == ["civil_comments"]
        and config.otherwise
        and "CIVIL_COMMENTS" not in context.corpora
    ):
        return config.otherwise, False
    return config.model, config.train is not None


def cascades(context: Context) -> Iterator[PlannedSystem[TextModel]]:
    starts = {text: text_weights(context, config) for text, config in context.profile.text.items()}
    sources: dict[str | None, str] = {None: descriptions.REFERENCE}
    sources.update(descriptions.recognisers(context.profile).items())
    titles = descriptions.text_models(context.profile, starts)
    for text, config in context.profile.text.items():
        start, trained = starts[text]
        first = context.layout.model(f"text_{text}") if trained else weights(context, start)
        for suffix, seed in seeds(context) if trained else [("", context.seed)]:
            experiment = f"text_{text}{suffix}" if trained else None
            model = context.layout.model(experiment) if experiment else first
            for asr in (None, *context.profile.asr):
                name = f"{asr or 'gold'}_{text}"
                row = _row(context, name, suffix, asr, experiment, [sources[asr], titles[text]])
                folders, origins = {}, []
                if first_half := context.profile.asr[asr].model if asr else context.profile.export.recogniser:
                    folder = recogniser(context, asr) if asr else weights(context, first_half)
                    folders, origins = {"asr": folder, "text": model}, [first_half, start]
                yield PlannedSystem(name + suffix, config, seed, row, model, first, asr, folders, origins)


def fusions(context: Context) -> Iterator[PlannedSystem[EndToEnd]]:
    """Each seed of the end-to-end system goes with the same of the cascade, or with its only one."""
    if not context.profile.fusion:
        return
    listeners = {each.experiment: each for each in end_to_end_systems(context)}
    readers = {each.experiment: each for each in cascades(context) if each.asr}
    for name, config in context.profile.fusion.items():
        for key, given, known in (("e2e", config.e2e, listeners), ("cascade", config.cascade, readers)):
            if given not in (names := {each.row.system for each in known.values()}):
                raise UserError(f"fusion.{name}.{key} is '{given}'; {nearest(given, names)}")
        for suffix, _ in seeds(context):
            listener = listeners[config.e2e + suffix]
            reader = readers.get(config.cascade + suffix, readers[config.cascade])
            weight = f", with weight {config.weight:g}" * (config.weight != Fusion.weight)
            models = [listener.row.models[0] + weight, *reader.row.models]
            row = _row(context, name, suffix, reader.asr, None, models)
            yield replace(
                listener,
                experiment=name + suffix,
                row=replace(row, fused=True),
                asr=reader.asr,
                folders=listener.folders | reader.folders,
                origins=list(dict.fromkeys([*listener.origins, *reader.origins])),
                parts=[listener.experiment, reader.experiment],
                weight=config.weight,
            )


def asked_by(context: Context, system: str) -> list[str]:
    """The names in --systems that stand for a system."""
    fused = (name for name, each in context.profile.fusion.items() if system in (each.e2e, each.cascade))
    names = [system, *fused]
    return [*names, *[ROBUSTNESS] * any(name in context.profile.robustness.systems for name in names)]


def is_chosen(context: Context, system: str) -> bool:
    return not context.systems or any(name.lower() in context.systems for name in asked_by(context, system))


def stress_step(row: str) -> str:
    """The name of the step that scores a row's system on degraded audio."""
    return f"stress_{row}"


def check_robustness(context: Context) -> None:
    profile = context.profile
    known = [
        *profile.e2e,
        *profile.fusion,
        *(f"{asr}_{text}" for asr in profile.asr for text in profile.text),
    ]
    if ROBUSTNESS in context.systems and not profile.robustness.systems:
        raise UserError("--systems robustness has nothing to test; name systems in robustness.systems")
    for name in profile.robustness.systems:
        if name not in known:
            raise UserError(
                f"robustness.systems has '{name}', which is no speech system. Set that key, to [] if you "
                f"want no test on degraded audio; {nearest(name, known)}"
            )


def scoring_steps(
    context: Context, system: PlannedSystem[Config], data: Path
) -> Iterator[tuple[Step, list[str]]]:
    """For a script that takes MODEL DATA OUT SETS... --precision P: each step, with its sets."""
    layout, row, resources = context.layout, system.row, system.config.resources
    out = layout.exp(system.experiment)

    def scoring(
        name: str, sets: list[str], systems: list[str], about: SystemRow | None
    ) -> tuple[Step, list[str]]:
        return Step(
            name,
            [system.model, data, out, *sets, *context.precision],
            # A further seed leaves the table when the first is trained in another way.
            inputs=list(dict.fromkeys((system.model, system.first_model))),
            outputs=[layout.scores(system.experiment, each) for each in sets],
            owns=[out / each for each in sets],
            systems=systems,
            experiment=system.experiment,
            resources=replace(resources, memory_gb=max(resources.memory_gb // 2, 2)),
            resumes=True,
            cpu_seconds=scoring_seconds(context, system.config, sets, system.seed),
            about=about,
        ), sets

    yield scoring(f"score_{out.name}", scored_sets(context), asked_by(context, row.system), row)
    if ROBUSTNESS in asked_by(context, row.system) and not row.repeats:
        yield scoring(stress_step(row.name), [CONDITIONS], [ROBUSTNESS], None)
