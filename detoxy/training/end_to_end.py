"""Training and running the classifiers of speech."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from detoxy.audio import SAMPLE_RATE
from detoxy.config.schema import EndToEnd
from detoxy.datadir.archive import read_index
from detoxy.datadir.copies import AUGMENTED, original_id, original_set
from detoxy.datadir.directory import LONGEST_UTTERANCE
from detoxy.datadir.features import read_features
from detoxy.errors import UserError
from detoxy.models.architecture import Architecture
from detoxy.models.design import design_of
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder, FrozenEncoder
from detoxy.models.examples import Examples
from detoxy.models.frozen_layers import FrozenLayers
from detoxy.models.register import build_architecture, load_architecture, starting_encoder
from detoxy.training.cache import FrameCache, FrameStore
from detoxy.training.inference import infer_in_parts, infer_together
from detoxy.training.layer_cache import cached_layers
from detoxy.training.means import LEAST_DEVIATION, Means, fit_head
from detoxy.training.targets import categories_in, read_targets, write_probabilities
from detoxy.training.taught import with_lessons
from detoxy.training.trainer import Labelled, Trainer, is_trained
from detoxy.workdir import TAUGHT, Layout

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SpeechSets:
    """The sets of a work folder, as a classifier's examples."""

    layout: Layout
    cache_gb: float
    device: Device
    # The folder of the layers' means, for a linear layer on a frozen encoder.
    means: Path | None = None
    # The layers of a frozen encoder that other systems read, which are kept from the same pass.
    spare: Sequence[int] = ()

    def features(self, name: str, model: Architecture | Encoder) -> tuple[list[str], Examples]:
        clips = read_index(self.layout.dump(name))
        longest = max(clips, key=lambda clip: clip.samples)
        # A slowed copy may run over the limit, which its original was held to.
        if name != AUGMENTED and longest.samples > LONGEST_UTTERANCE * SAMPLE_RATE:
            raise UserError(
                f"{longest.id} lasts {longest.samples / SAMPLE_RATE:.0f} s, and a classifier takes at most "
                f"{LONGEST_UTTERANCE}; cut it into utterances"
            )
        ids, encoder = (
            [clip.id for clip in clips],
            model.encoder if isinstance(model, Architecture) else model,
        )
        if isinstance(encoder, FrozenLayers) and not (
            isinstance(model, Architecture) and model.has_own_features
        ):
            store = FrameStore(self.layout.cache, self.cache_gb)
            return ids, cached_layers(encoder, clips, store, self.spare, f"frames of {name}")
        cache = FrameCache(model, self.layout.cache, self.cache_gb)
        sizes = [encoder.size(clip.samples) for clip in clips]
        return ids, Examples(sizes, lambda index: cache(clips[index]))

    def vectors(self, name: str, encoder: Encoder) -> tuple[list[str], Tensor]:
        """The mean over time of a frozen encoder's frames or of fbank, from the steps that have it ready."""
        if isinstance(encoder, FrozenEncoder):
            assert self.means is not None, "a frozen encoder is read from its means"
            return Means(self.layout, self.means).read(name, encoder.whole.depth, encoder.width)
        features = read_features(self.layout.data(name) / "feats.scp")
        means = {key: torch.from_numpy(matrix.mean(0)) for key, matrix in features}
        return list(means), torch.stack(list(means.values()))

    def labelled_features(self, names: list[str], model: Architecture) -> Labelled:
        ids, examples = zip(*(self.features(name, model) for name in names), strict=True)
        return Labelled(Examples.joined(examples), self._targets(names, ids, model.categories))

    def labelled_vectors(self, names: list[str], model: Architecture) -> tuple[Tensor, Tensor]:
        ids, vectors = zip(*(self.vectors(name, model.encoder) for name in names), strict=True)
        return torch.cat(vectors), self._targets(names, ids, model.categories)

    def _targets(self, names: list[str], ids: Sequence[list[str]], categories: list[str]) -> Tensor:
        targets = [
            read_targets(
                self.layout.data(original_set(name)), (original_id(name, key) for key in keys), categories
            )
            for name, keys in zip(names, ids, strict=True)
        ]
        return torch.cat(targets)


def _standardise(model: Architecture, train: Examples, device: Device) -> None:
    """By the mean and the deviation of the training frames, in which each clip counts the same."""

    def moments(clips: list[Tensor]) -> Tensor:
        return torch.stack([torch.stack(torch.var_mean(clip.float(), 0, correction=0)) for clip in clips])

    variances, means = infer_together(moments, train, device, "features").unbind(1)
    deviation = (variances.mean(0) + means.var(0, correction=0)).sqrt()
    model.standardise(means.mean(0), deviation.clamp_min(LEAST_DEVIATION))


def train_end_to_end(config: EndToEnd, sets: SpeechSets, init: Path | None, out: Path, seed: int) -> None:
    if is_trained(out):
        return
    design, device, training = design_of(config), sets.device, config.training
    encoder = starting_encoder(config, init, device, sets.layout.root)
    # So that new layers start from the same weights in every rank and every run.
    torch.manual_seed(seed)
    model = build_architecture(design, encoder, categories_in([sets.layout.data("train")])).to(device.where)
    groups = (["train", *[AUGMENTED] * config.augment], ["dev"])
    if design.reads_means:
        vectors = [sets.labelled_vectors(names, model) for names in groups]
        trainer = fit_head(model, vectors[0], vectors[1], config.standardise, training, device, out, seed)
    else:
        train, dev = (sets.labelled_features(names, model) for names in groups)
        if config.standardise and design.is_tuned:
            log.warning("`standardise` has no effect, since the encoder is trained and its frames change")
        elif config.standardise:
            _standardise(model, train.examples, device)
        if config.taught:
            train = with_lessons(train, sets.labelled_features([TAUGHT], model), config.taught)
        trainer = Trainer(model, training, device, out, seed)
        trainer.fit(train, dev)
    trainer.save_model()


def score_end_to_end(
    folder: Path, sets: SpeechSets, names: list[str], out: Path, trust_code: bool = False
) -> None:
    model = load_architecture(folder, sets.device, trust_code)

    def score(clips: list[Tensor]) -> Tensor:
        """With no categories, a stored part has one number for each clip."""
        return model.probabilities(clips).squeeze(1)

    for name in names:
        if (out / name / "scores").exists():
            continue
        if model.setup.design.reads_means:
            ids, vectors = sets.vectors(name, model.encoder)
            examples = Examples.held(list(vectors[:, None]))
        else:
            ids, examples = sets.features(name, model)
        probabilities = infer_in_parts(score, examples, sets.device, out / name / "parts")
        write_probabilities(out / name, ids, probabilities.reshape(len(ids), -1), model.categories)
