"""The steps of stages 3 to 6, and those of stage 0 that get their starting weights."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from detoxy.config.schema import Asr, EndToEnd, Pretrain, Resources, TextModel
from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.pipeline.context import Context
from detoxy.pipeline.step import Step
from detoxy.report.contents import Row

# The size of a published model, which is not known before it is fetched.
_BASE_GB = 0.4
# Copies of the weights: a checkpoint has three or four, and fairseq keeps several checkpoints.
_COPIES, _FAIRSEQ_COPIES = 5, 13


class ModelSteps:
    """`steps` by name, and in `targets` the steps that each name in --systems stands for."""

    def __init__(self, context: Context, sets: list[str]) -> None:
        self.context, self.profile, self.layout = context, context.profile, context.layout
        self.scored = [name for name in sets if name != "train"]
        self.steps: dict[str, Step] = {}
        self.targets: dict[str, list[str]] = {}
        self.precision = ["--precision", self.profile.precision]
        self.seeded = ["--seed", str(context.seed), *self.precision]
        self.cache: list[str | Path] = [
            "--cache",
            self.layout.cache,
            "--cache-gb",
            str(self.profile.cache_gb),
        ]
        for name, pretrain in self.profile.pretrain.items():
            self._pretrain(name, pretrain)
        for name, asr in self.profile.asr.items():
            self._asr(name, asr)
        for name, text in self.profile.text.items():
            model = self._text_model(name, text)
            for source in ("gold", *self.profile.asr):
                self._cascade(source, name, model, text.resources)
        for name, system in self.profile.e2e.items():
            self._end_to_end(name, system)

    def _add(self, step: Step, target: str | None = None) -> None:
        if step.name in self.steps:
            raise UserError(f"two entries of the profile are both called {step.experiment}; rename one")
        self.steps[step.name] = step
        if target:
            self.targets.setdefault(target, []).append(step.name)

    def _weights(self, name: str) -> Path:
        """The transformers folder for starting weights, with the step that makes it if one is needed."""
        if name.startswith("pretrain_"):
            if name.removeprefix("pretrain_") not in self.profile.pretrain:
                known = (f"pretrain_{size}" for size in self.profile.pretrain)
                raise UserError(f"the profile has no {name}; {nearest(name, known)}")
            return self.layout.exp(name) / "model"
        source, folder = Path(name), self.layout.published(name)
        if source.is_absolute() and source.is_dir():
            return source
        # Its config stands for the links, which dangle once the hub's cache is cleared.
        outputs = [folder, folder / "config.json"]
        step = Step(
            f"model_{folder.name}", 0, "fetch_model", [name, folder], [], outputs, [folder], disk_gb=_BASE_GB
        )
        if source.is_absolute():
            step = replace(
                step,
                script="convert_checkpoint",
                inputs=[source],
                resources=Resources(memory_gb=12),
                obstacle=None if source.exists() else f"the weights {source} do not exist",
            )
        self.steps[step.name] = step
        return folder

    def _speech(self, names: Iterable[str | None], user: str) -> list[str]:
        used = [name for name in names if name]
        for name in used:
            if name not in self.profile.speech:
                raise UserError(
                    f"{user} uses the unknown speech set '{name}'; {nearest(name, self.profile.speech)}"
                )
        return used

    def _indexes(self, sets: Iterable[str]) -> list[Path]:
        return [self.layout.dump(name) / "index" for name in sets]

    def _gigabytes(self, config: Pretrain | Asr | EndToEnd | TextModel) -> float:
        """Roughly the size of a model's weights."""
        if not isinstance(config, Pretrain):
            source = self.profile.pretrain.get((config.model or "").removeprefix("pretrain_"))
            return self._gigabytes(source) if source else _BASE_GB if config.model else 0.0
        model = config.fairseq.get("model") or {}
        layers, width = model.get("encoder_layers", 12), model.get("encoder_embed_dim", 768)
        return _BASE_GB * layers / 12 * (width / 768) ** 2 if type(layers) is type(width) is int else _BASE_GB

    def _training(
        self,
        experiment: str,
        stage: int,
        script: str,
        config: Pretrain | Asr | EndToEnd | TextModel,
        folders: list[Path],
        init: Path | None,
        inputs: list[Path],
    ) -> Step:
        out, by_fairseq = self.layout.exp(experiment), isinstance(config, Pretrain | Asr)
        start: list[str | Path] = ["--init", init] if init else []
        return Step(
            f"train_{out.name}",
            stage,
            script,
            [*folders, out, *start, *self.seeded],
            inputs=[*inputs, *([init] if init else [])],
            outputs=[out / "model"],
            owns=[out],
            settings=replace(config, resources=Resources()),
            resources=config.resources,
            distributed=config.resources.gpu,
            precious=True,
            experiment=experiment,
            disk_gb=self._gigabytes(config) * (_FAIRSEQ_COPIES if by_fairseq else _COPIES),
        )

    def _pretrain(self, size: str, config: Pretrain) -> None:
        name = f"pretrain_{size}"
        sets = self._speech([*(name for name, weight in config.mix.items() if weight), config.valid], name)
        init = self._weights(config.init) if config.init else None
        folders = [self.layout.root / "dump"]
        self._add(self._training(name, 3, "pretrain", config, folders, init, self._indexes(sets)), name)

    def _asr(self, domain: str, config: Asr) -> None:
        name, layout = f"asr_{domain}", self.layout
        out, model = layout.exp(name), self._weights(config.model)
        if config.train:
            sets = self._speech([*config.train, config.valid], name)
            inputs = [*self._indexes(sets), *(layout.data(each) / "text" for each in sets)]
            folders = [layout.root / "data", layout.root / "dump"]
            self._add(self._training(name, 4, "train_ctc", config, folders, model, inputs))
            model = out / "model"
        texts = [out / each / "text" for each in self.scored]
        self._add(
            Step(
                f"decode_{out.name}",
                4,
                "decode",
                [model, layout.root / "dump", out, *self.scored, *self.precision],
                inputs=[model, *self._indexes(self.scored)],
                outputs=texts,
                owns=[text.parent for text in texts],
                gather={text: text.parent / "parts" for text in texts},
                resources=Resources(memory_gb=4, gpu=True),
                experiment=name,
            )
        )
        self._add(
            Step(
                f"wer_{out.name}",
                4,
                "score_wer",
                [layout.root / "data", out, *self.scored],
                inputs=[*texts, *(layout.data(each) / "text" for each in self.scored)],
                outputs=[out / "wer.tsv"],
                owns=[out / "wer.tsv"],
                resources=Resources(memory_gb=1),
                experiment=name,
                summaries=[out / "wer.tsv"],
            ),
            name,
        )

    def _scoring(
        self, system: str, stage: int, script: str, model: Path, data: Path, inputs: list[Path], row: Row
    ) -> Step:
        out = self.layout.exp(system)
        return Step(
            f"score_{out.name}",
            stage,
            script,
            [model, data, out, *self.scored, *self.precision],
            inputs=[model, *inputs],
            outputs=[out / each / "scores" for each in self.scored],
            owns=[out / each for each in self.scored],
            experiment=system,
            row=row,
        )

    def _end_to_end(self, name: str, config: EndToEnd) -> None:
        layout = self.layout
        if config.layer and not config.model:
            raise UserError(f"e2e.{name} has a layer but no model")

        def speech(sets: list[str]) -> list[Path]:
            return self._indexes(sets) if config.model else [layout.data(each) / "feats.scp" for each in sets]

        init = self._weights(config.model) if config.model else None
        inputs = [*speech(["train", "dev"]), *(layout.data(each) / "utt2label" for each in ("train", "dev"))]
        training = self._training(name, 5, "train_e2e", config, [layout.root], init, inputs)
        self._add(replace(training, options=self.cache))
        row = Row(layout.name(name), name)
        scoring = self._scoring(
            name, 5, "score_e2e", training.outputs[0], layout.root, speech(self.scored), row
        )
        self._add(replace(scoring, options=self.cache, resources=_to_score(config.resources)), name)

    def _text_model(self, name: str, config: TextModel) -> Path:
        if config.train is None:
            return self._weights(config.model)
        on_comments = config.train == "civil_comments"
        if on_comments and config.otherwise and "CIVIL_COMMENTS" not in self.context.corpora:
            return self._weights(config.otherwise)
        folders = [
            self.layout.text(f"civil_comments_{each}" if on_comments else each) for each in ("train", "dev")
        ]
        inputs = [folder / file for folder in folders for file in ("text", "utt2label")]
        step = self._training(
            f"text_{name}", 6, "train_text", config, folders, self._weights(config.model), inputs
        )
        self._add(step)
        return step.outputs[0]

    def _cascade(self, source: str, text: str, model: Path, resources: Resources) -> None:
        name, gold = f"{source}_{text}", source == "gold"
        texts = self.layout.root / "data" / "text" if gold else self.layout.exp(f"asr_{source}")
        row = Row(self.layout.name(name), name, None if gold else texts.name)
        step = self._scoring(
            name, 6, "score_text", model, texts, [texts / each / "text" for each in self.scored], row
        )
        self._add(replace(step, resources=_to_score(resources)), name)
        if not gold:
            self.targets[name] += self.targets[f"asr_{source}"]


def _to_score(training: Resources) -> Resources:
    return replace(training, memory_gb=max(training.memory_gb // 2, 2))
