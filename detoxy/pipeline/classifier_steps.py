"""The steps of stages 5 and 6."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from detoxy.config.schema import EndToEnd, Probe, Resources, TextModel
from detoxy.errors import UserError
from detoxy.pipeline.context import Context
from detoxy.pipeline.model_steps import ModelSteps
from detoxy.pipeline.step import Step
from detoxy.report.contents import Row

# Enough to train one linear layer, and to copy the encoder that is saved with it.
_FOR_A_HEAD = Resources(memory_gb=4)


@dataclass(frozen=True)
class SpeechSystem:
    """What an export is made from, by role: `speech`, or `asr` and `text`."""

    row: Row
    folders: dict[str, Path]
    # The starting weights of each.
    origins: dict[str, str] = field(default_factory=dict)


class ClassifierSteps(ModelSteps):
    """Adds `speech_systems` by their rows' names, and in `probes` the folder that each probe's step fills."""

    def __init__(self, context: Context, sets: list[str]) -> None:
        super().__init__(context, sets)
        self.speech_systems: dict[str, SpeechSystem] = {}
        self.probes: dict[str, str] = {}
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

    def _seeds(self) -> Iterator[tuple[str, int]]:
        """Each seed, after what the names of its experiments end with."""
        yield "", self.context.seed
        yield from ((f"_seed{seed}", seed) for seed in self.context.further_seeds)

    def _row(self, system: str, suffix: str, asr: str | None, trained: str | None) -> Row:
        name = self.layout.name
        return Row(
            name(system + suffix), system, asr, trained and name(trained), name(system) if suffix else None
        )

    def _scoring(
        self,
        experiment: str,
        stage: int,
        script: str,
        models: list[Path],
        data: Path,
        inputs: list[Path],
        row: Row,
    ) -> Step:
        """The last of `models` is run. That of the first seed is an input of the others too, so that they
        leave the table when it is trained in another way.
        """
        out = self.layout.exp(experiment)
        return Step(
            f"score_{out.name}",
            stage,
            script,
            [models[-1], data, out, *self.scored, *self.precision],
            inputs=[*dict.fromkeys((models[-1], models[0])), *inputs],
            outputs=[out / each / "scores" for each in self.scored],
            owns=[out / each for each in self.scored],
            experiment=experiment,
            row=row,
        )

    def _means(self, weights: str) -> Path:
        """The folder of a frozen encoder's means, with the step that all who read them share."""
        model, sets = self.weights(weights), ["train", *self.scored]
        experiment = f"means_{weights if weights.startswith('pretrain_') else model.name}"
        out = self.layout.exp(experiment)
        gather = {out / each / "means": out / each / "parts" for each in sets}
        step = Step(
            f"encode_{out.name}",
            5,
            "encode_layers",
            [model, self.layout.root, out, *sets, *self.precision],
            inputs=[model, *self.indexes(sets)],
            outputs=list(gather),
            owns=[out],
            options=self.cache,
            gather=gather,
            resources=Resources(memory_gb=4, gpu=True),
            experiment=experiment,
        )
        self.steps[step.name] = step
        return out

    def _labels(self) -> list[Path]:
        return [self.layout.data(each) / "utt2label" for each in ("train", "dev")]

    def _end_to_end(self, name: str, config: EndToEnd) -> None:
        layout = self.layout
        if config.layer and not config.model:
            raise UserError(f"e2e.{name} has a layer but no model")
        init = self.weights(config.model) if config.model else None
        means = self._means(config.model) if config.model and config.frozen else None
        options = list(self.cache)
        if means:
            options += ["--means", means]
            config = replace(config, resources=_FOR_A_HEAD)

        def speech(sets: list[str]) -> list[Path]:
            if not init:
                return [layout.data(each) / "feats.scp" for each in sets]
            return [*self.indexes(sets), *(means / each / "means" for each in sets if means)]

        models = []
        for suffix, seed in self._seeds():
            inputs = [*speech(["train", "dev"]), *self._labels()]
            training = self.training(name + suffix, 5, "train_e2e", config, [layout.root], init, inputs, seed)
            self.add(replace(training, options=options, distributed=bool(init and not means)))
            models.append(training.outputs[0])
            row = self._row(name, suffix, None, name + suffix)
            scoring = self._scoring(
                name + suffix, 5, "score_e2e", models, layout.root, speech(self.scored), row
            )
            self.add(replace(scoring, options=options, resources=_to_score(config.resources)), name)
            origins = {"speech": str(config.model)} if config.model else {}
            self.speech_systems[row.name] = SpeechSystem(row, {"speech": models[-1]}, origins)

    def _probe(self, name: str, config: Probe) -> None:
        model, means, out = self.weights(config.model), self._means(config.model), self.layout.exp(name)
        step = Step(
            f"probe_{out.name}",
            5,
            "probe_layers",
            [model, self.layout.root, means, out, *self.scored, "--seed", self.context.seed],
            inputs=[*(means / each / "means" for each in ("train", *self.scored)), *self._labels()],
            outputs=[out / "layers.json", *(out / each for each in self.scored)],
            owns=[out],
            settings=config,
            resources=_FOR_A_HEAD,
            experiment=name,
        )
        self.add(step, name)
        self.probes[step.name] = out.name

    def _text_models(self, name: str, config: TextModel, weights: str) -> Iterator[tuple[str, Path]]:
        """The model trained with each seed, after the suffix of its names."""
        prefix = "civil_comments_" if config.train == "civil_comments" else ""
        folders = [self.layout.text(prefix + each) for each in ("train", "dev")]
        inputs = [folder / file for folder in folders for file in ("text", "utt2label")]
        init = self.weights(weights)
        for suffix, seed in self._seeds():
            step = self.training(f"text_{name}{suffix}", 6, "train_text", config, folders, init, inputs, seed)
            self.add(step)
            yield suffix, step.outputs[0]

    def _cascades(self, text: str, config: TextModel) -> None:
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
                texts = self.layout.root / "data" / "text" if gold else self.layout.exp(f"asr_{source}")
                row = self._row(
                    name, suffix, None if gold else texts.name, f"text_{text}{suffix}" if trained else None
                )
                inputs = [texts / each / "text" for each in self.scored]
                step = self._scoring(name + suffix, 6, "score_text", models, texts, inputs, row)
                self.add(replace(step, resources=_to_score(config.resources)), name)
                if not gold:
                    self.targets[name] += self.targets[f"asr_{source}"]
                    self.speech_systems[row.name] = SpeechSystem(
                        row,
                        {"asr": self.recognisers[source], "text": model},
                        {"asr": self.profile.asr[source].model, "text": weights},
                    )


def _to_score(training: Resources) -> Resources:
    return replace(training, memory_gb=max(training.memory_gb // 2, 2))
