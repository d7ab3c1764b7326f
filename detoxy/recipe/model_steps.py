"""The steps of stages 3 and 4, and those of stage 0 that get starting weights."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from detoxy.config.schema import Asr, EndToEnd, Pretrain, Resources, TextModel
from detoxy.config.typed import nearest
from detoxy.corpora.release import TABLES
from detoxy.errors import UserError
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step

# The size of a published model, which is not known before it is fetched.
_BASE_GB = 0.4
# Copies of the weights: a checkpoint has three or four, and fairseq keeps several checkpoints.
_COPIES, _FAIRSEQ_COPIES = 5, 13


class ModelSteps:
    """`steps` by name, and in `targets` the steps that each name in --systems stands for."""

    def __init__(self, context: Context, sets: list[str]) -> None:
        self.context, self.profile, self.layout = context, context.profile, context.layout
        self.scored = [name for name in sets if name != "train"]
        # The others are a user's further test sets, whose coming must not touch what a model is trained on.
        self.usual = [name for name in self.scored if name in TABLES]
        self.steps: dict[str, Step] = {}
        self.targets: dict[str, list[str]] = {}
        self.precision = ["--precision", self.profile.precision]
        self.recognisers: dict[str, Path] = {}
        for name, pretrain in self.profile.pretrain.items():
            self._pretrain(name, pretrain)
        for name, asr in self.profile.asr.items():
            self._asr(name, asr)

    def add(self, step: Step, target: str | None = None) -> None:
        if step.name in self.steps:
            raise UserError(f"two entries of the profile are both called {step.experiment}; rename one")
        self.steps[step.name] = step
        if target:
            self.targets.setdefault(target, []).append(step.name)

    def weights(self, name: str) -> Path:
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
                precious=True,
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

    def indexes(self, sets: Iterable[str]) -> list[Path]:
        return [self.layout.dump(name) / "index" for name in sets]

    def _gigabytes(self, config: Pretrain | Asr | EndToEnd | TextModel) -> float:
        """Roughly the size of a model's weights."""
        if not isinstance(config, Pretrain):
            source = self.profile.pretrain.get((config.model or "").removeprefix("pretrain_"))
            return self._gigabytes(source) if source else _BASE_GB if config.model else 0.0
        model = config.fairseq.get("model") or {}
        layers, width = model.get("encoder_layers", 12), model.get("encoder_embed_dim", 768)
        return _BASE_GB * layers / 12 * (width / 768) ** 2 if type(layers) is type(width) is int else _BASE_GB

    def training(
        self,
        experiment: str,
        stage: int,
        script: str,
        config: Pretrain | Asr | EndToEnd | TextModel,
        folders: list[Path],
        init: Path | None,
        inputs: list[Path],
        seed: int,
    ) -> Step:
        out, by_fairseq = self.layout.exp(experiment), isinstance(config, Pretrain | Asr)
        start: list[str | Path] = ["--init", init] if init else []
        return Step(
            f"train_{out.name}",
            stage,
            script,
            [*folders, out, *start, "--seed", seed, *self.precision],
            inputs=[*inputs, *([init] if init else [])],
            outputs=[out / "model"],
            owns=[out],
            settings=replace(config, resources=Resources()),
            resources=config.resources,
            distributed=True,
            precious=True,
            resumes=True,
            experiment=experiment,
            disk_gb=self._gigabytes(config) * (_FAIRSEQ_COPIES if by_fairseq else _COPIES),
        )

    def _pretrain(self, size: str, config: Pretrain) -> None:
        name = f"pretrain_{size}"
        sets = self._speech([*(name for name, weight in config.mix.items() if weight), config.valid], name)
        init = self.weights(config.init) if config.init else None
        folders = [self.layout.root / "dump"]
        self.add(
            self.training(name, 3, "pretrain", config, folders, init, self.indexes(sets), self.context.seed),
            name,
        )

    def _decoding(self, domain: str, name: str, sets: list[str]) -> Step:
        model, out = self.recognisers[domain], self.layout.exp(f"asr_{domain}")
        texts = [out / each / "text" for each in sets]
        return Step(
            name,
            4,
            "decode",
            [model, self.layout.root / "dump", out, *sets, *self.precision, *self.context.language],
            inputs=[model, *self.indexes(sets)],
            outputs=texts,
            owns=[text.parent for text in texts],
            gather={text: text.parent / "parts" for text in texts},
            resources=Resources(memory_gb=4, gpu=True),
            experiment=f"asr_{domain}",
        )

    def heard(self, domain: str, name: str) -> Path:
        """A recogniser's output on a set. One that is not of the usual has a step of its own."""
        out = self.layout.exp(f"asr_{domain}")
        if name not in self.usual:
            step = self._decoding(domain, f"decode_{name}_{out.name}", [name])
            self.steps[step.name] = step
        return out / name / "text"

    def _asr(self, domain: str, config: Asr) -> None:
        name, layout = f"asr_{domain}", self.layout
        out, model = layout.exp(name), self.weights(config.model)
        if config.train:
            sets = self._speech([*config.train, config.valid], name)
            inputs = [*self.indexes(sets), *(layout.data(each) / "text" for each in sets)]
            folders = [layout.root / "data", layout.root / "dump"]
            step = self.training(name, 4, "train_ctc", config, folders, model, inputs, self.context.seed)
            self.add(replace(step, arguments=[*step.arguments, *self.context.language]))
            model = out / "model"
        self.recognisers[domain] = model
        self.add(self._decoding(domain, f"decode_{out.name}", self.usual))
        texts = [self.heard(domain, each) for each in self.scored]
        self.add(
            Step(
                f"wer_{out.name}",
                4,
                "score_wer",
                [layout.root / "data", out, *self.scored, *self.context.language],
                inputs=[*texts, *(layout.data(each) / "text" for each in self.scored)],
                outputs=[out / "wer.tsv"],
                owns=[out / "wer.tsv"],
                resources=Resources(memory_gb=1),
                experiment=name,
                summaries=[out / "wer.tsv"],
            ),
            name,
        )
