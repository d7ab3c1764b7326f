"""The steps of stages 5 and 6."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from detoxy.config.schema import EndToEnd, Probe, Resources, TextModel
from detoxy.config.typed import nearest
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.errors import UserError
from detoxy.recipe.context import Context
from detoxy.recipe.model_steps import ModelSteps
from detoxy.recipe.step import Step
from detoxy.report.contents import SystemRow, probed

# What --systems calls the tests on degraded audio.
ROBUSTNESS = "robustness"
# Enough to train one linear layer, and to copy the encoder that is saved with it.
_FOR_A_HEAD = Resources(memory_gb=4)


def stress_step(row: str) -> str:
    """The name of the step that scores a row's system on degraded audio."""
    return f"stress_{row}"


@dataclass(frozen=True)
class SpeechSystem:
    """What an export is made from, by role: `speech`, or `asr` and `text`."""

    row: SystemRow
    folders: dict[str, Path]
    # The starting weights of each.
    origins: dict[str, str] = field(default_factory=dict)


class ClassifierSteps(ModelSteps):
    """Adds `speech_systems` by their rows' names, and in `probes` each step's folder."""

    def __init__(self, context: Context, sets: list[str]) -> None:
        super().__init__(context, sets)
        self.speech_systems: dict[str, SpeechSystem] = {}
        self.probes: dict[str, str] = {}
        # For each speech system, what makes the step that scores its first seed on some sets.
        self._scorers: dict[str, Callable[[list[str]], Step]] = {}
        self.cache: list[str | Path] = [
            "--cache",
            self.layout.cache,
            "--cache-gb",
            str(self.profile.cache_gb),
        ]
        for name, text in self.profile.text.items():
            self._cascades(name, text)
        for name, system in self.profile.e2e.items():
            self._end_to_end(name, system)
        for name, probe in self.profile.probe.items():
            self._probe(name, probe)
        for name in dict.fromkeys(self.profile.robustness.systems):
            self._stress(name)

    def _seeds(self) -> Iterator[tuple[str, int]]:
        """Each seed, after what the names of its experiments end with."""
        yield "", self.context.seed
        yield from ((f"_seed{seed}", seed) for seed in self.context.further_seeds)

    def _row(self, system: str, suffix: str, asr: str | None, trained: str | None) -> SystemRow:
        name = self.layout.name
        return SystemRow(
            name(system + suffix), system, asr, trained and name(trained), name(system) if suffix else None
        )

    def _scoring(
        self, experiment: str, stage: int, script: str, models: list[Path], data: Path, sets: list[str]
    ) -> Step:
        """The last of `models` is run. That of the first seed is an input of the others too, so that they
        leave the table when it is trained in another way.
        """
        out = self.layout.exp(experiment)
        return Step(
            f"score_{out.name}",
            stage,
            script,
            [models[-1], data, out, *sets, *self.precision],
            inputs=list(dict.fromkeys((models[-1], models[0]))),
            outputs=[out / each / "scores" for each in sets],
            owns=[out / each for each in sets],
            resumes=True,
            experiment=experiment,
        )

    def _means_folder(self, weights: str) -> tuple[str, Path]:
        experiment = f"means_{weights if weights.startswith('pretrain_') else self.weights(weights).name}"
        return experiment, self.layout.exp(experiment)

    def _means(self, weights: str, name: str) -> Path:
        """A frozen encoder's means for a set, with the step that all who read them share."""
        model, (experiment, out) = self.weights(weights), self._means_folder(weights)
        usual = ["train", *self.usual]
        sets = usual if name in usual else [name]
        gather = {out / each / "means": out / each / "parts" for each in sets}
        step = Step(
            f"encode_{out.name}" if name in usual else f"encode_{name}_{out.name}",
            5,
            "encode_layers",
            [model, self.layout.root, out, *sets, *self.precision],
            inputs=[model, *self.indexes(sets)],
            outputs=list(gather),
            owns=[out / each for each in sets],
            options=self.cache,
            gather=gather,
            resources=Resources(memory_gb=4, gpu=True),
            experiment=experiment,
        )
        self.steps[step.name] = step
        return out / name / "means"

    def _labels(self) -> list[Path]:
        return [self.layout.data(each) / "utt2label" for each in ("train", "dev")]

    def _features(self, config: EndToEnd, sets: list[str]) -> list[Path]:
        if not config.model:
            return [self.layout.data(each) / "feats.scp" for each in sets]
        return [*self.indexes(sets), *(self._means(config.model, each) for each in sets if config.frozen)]

    def _options(self, config: EndToEnd) -> list[str | Path]:
        if config.model and config.frozen:
            return [*self.cache, "--means", self._means_folder(config.model)[1]]
        return self.cache

    def _score_speech(self, name: str, config: EndToEnd, models: list[Path], sets: list[str]) -> Step:
        step = self._scoring(name, 5, "score_e2e", models, self.layout.root, sets)
        inputs = [*step.inputs, *self._features(config, sets)]
        return replace(
            step, inputs=inputs, options=self._options(config), resources=_to_score(config.resources)
        )

    def _end_to_end(self, name: str, config: EndToEnd) -> None:
        if config.layer and not config.model:
            raise UserError(f"e2e.{name} has a layer but no model")
        init = self.weights(config.model) if config.model else None
        if init and config.frozen:
            config = replace(config, resources=_FOR_A_HEAD)
        inputs = [*self._features(config, ["train", "dev", *[AUGMENTED] * config.augment]), *self._labels()]
        folders, models = [self.layout.root], []
        for suffix, seed in self._seeds():
            training = self.training(name + suffix, 5, "train_e2e", config, folders, init, inputs, seed)
            self.add(
                replace(training, options=self._options(config), distributed=bool(init and not config.frozen))
            )
            models.append(training.outputs[0])
            row = self._row(name, suffix, None, name + suffix)
            scorer = partial(self._score_speech, name + suffix, config, [*models])
            self._scorers.setdefault(name, scorer)
            self.add(replace(scorer(self.scored), row=row), name)
            origins = {"speech": str(config.model)} if config.model else {}
            self.speech_systems[row.name] = SpeechSystem(row, {"speech": models[-1]}, origins)

    def _probe(self, name: str, config: Probe) -> None:
        model, means, out = (
            self.weights(config.model),
            self._means_folder(config.model)[1],
            self.layout.exp(name),
        )
        sets = probed(self.scored)
        step = Step(
            f"probe_{out.name}",
            5,
            "probe_layers",
            [model, self.layout.root, means, out, *sets, "--seed", self.context.seed],
            inputs=[*(self._means(config.model, each) for each in ("train", *sets)), *self._labels()],
            outputs=[out / "layers.json", *(out / each for each in sets)],
            owns=[out],
            settings=config,
            resources=_FOR_A_HEAD,
            precious=True,
            experiment=name,
        )
        self.add(step, name)
        self.probes[step.name] = out.name

    def _text_models(self, name: str, config: TextModel, weights: str) -> Iterator[tuple[str, Path]]:
        """The model trained with each seed, after the suffix of its names."""
        prefix = "civil_comments_" if config.train == "civil_comments" else ""
        folders = [self.layout.text(prefix + each) for each in ("train", "dev")]
        inputs = [folder / file for folder in folders for file in ("text", "utt2label")]
        init, heard = self.weights(weights), []
        for domain in dict.fromkeys(config.heard_by):
            inputs += [self.heard(domain, each) for each in ("train", "dev", *[AUGMENTED] * config.augment)]
            heard.append(self.layout.exp(f"asr_{domain}"))
        more: list[str | Path] = ["--heard", *heard] if heard else []
        # Civil Comments is in English, whatever the profile's data is in.
        if config.train == "labelled":
            more += self.context.language
        for suffix, seed in self._seeds():
            step = self.training(f"text_{name}{suffix}", 6, "train_text", config, folders, init, inputs, seed)
            self.add(replace(step, arguments=[*step.arguments, *more]))
            yield suffix, step.outputs[0]

    def _check_text(self, name: str, config: TextModel) -> None:
        for domain in config.heard_by:
            if domain not in self.profile.asr:
                raise UserError(f"text.{name}.heard_by has '{domain}'; {nearest(domain, self.profile.asr)}")
        if config.heard_by and config.train != "labelled":
            raise UserError(f"text.{name} has heard_by, which needs `train: labelled`")
        if config.augment and not config.heard_by:
            raise UserError(f"text.{name} has augment, which needs a recogniser in heard_by")

    def _score_words(
        self, name: str, config: TextModel, source: str, models: list[Path], sets: list[str]
    ) -> Step:
        texts = [
            self.layout.text(each) / "text" if source == "gold" else self.heard(source, each) for each in sets
        ]
        step = self._scoring(name, 6, "score_text", models, texts[0].parents[1], sets)
        return replace(
            step,
            arguments=[*step.arguments, *self.context.language],
            inputs=[*step.inputs, *texts],
            resources=_to_score(config.resources),
        )

    def _cascades(self, text: str, config: TextModel) -> None:
        self._check_text(text, config)
        weights, trained = config.model, config.train is not None
        if (
            config.train == "civil_comments"
            and config.otherwise
            and "CIVIL_COMMENTS" not in self.context.corpora
        ):
            weights, trained = config.otherwise, False
        models = []
        for suffix, model in (
            self._text_models(text, config, weights) if trained else [("", self.weights(weights))]
        ):
            models.append(model)
            for source in ("gold", *self.profile.asr):
                name, gold = f"{source}_{text}", source == "gold"
                asr = None if gold else self.layout.name(f"asr_{source}")
                row = self._row(name, suffix, asr, f"text_{text}{suffix}" if trained else None)
                scorer = partial(self._score_words, name + suffix, config, source, [*models])
                self.add(replace(scorer(self.scored), row=row), name)
                if not gold:
                    self._scorers.setdefault(name, scorer)
                    self.targets[name] += self.targets[f"asr_{source}"]
                    self.speech_systems[row.name] = SpeechSystem(
                        row,
                        {"asr": self.recognisers[source], "text": model},
                        {"asr": self.profile.asr[source].model, "text": weights},
                    )

    def _stress(self, name: str) -> None:
        if name not in self._scorers:
            raise UserError(
                f"robustness.systems has '{name}', which is no speech system. Set that key, to [] if you "
                f"want no test on degraded audio; {nearest(name, self._scorers)}"
            )
        step = self._scorers[name]([CONDITIONS])
        self.add(replace(step, name=stress_step(self.layout.name(name))), ROBUSTNESS)
        self.targets[ROBUSTNESS] += self.targets[name]


def _to_score(training: Resources) -> Resources:
    return replace(training, memory_gb=max(training.memory_gb // 2, 2))
