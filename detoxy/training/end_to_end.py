"""Training and running the classifiers of speech."""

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
from detoxy.evaluation.scores import write_scores
from detoxy.models.classifier import Classifier, VectorClassifier, Wav2VecClassifier, read_head
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder
from detoxy.models.examples import Examples
from detoxy.training.cache import FrameCache
from detoxy.training.inference import infer_in_parts
from detoxy.training.means import Means, fit_head
from detoxy.training.targets import read_targets
from detoxy.training.trainer import Labelled, Trainer, is_trained


@dataclass(frozen=True)
class SpeechSets:
    """The sets of a work folder, as a classifier's examples."""

    workdir: Path
    cache: Path
    cache_gb: float
    device: Device
    # The folder of the layers' means, for a frozen encoder.
    means: Path | None = None

    def frames(self, name: str, encoder: Encoder) -> tuple[list[str], Examples]:
        clips = read_index(self.workdir / "dump" / name)
        longest = max(clips, key=lambda clip: clip.samples)
        # A slowed copy may run over the limit, which its original was held to.
        if name != AUGMENTED and longest.samples > LONGEST_UTTERANCE * SAMPLE_RATE:
            raise UserError(
                f"{longest.id} lasts {longest.samples / SAMPLE_RATE:.0f} s, and a classifier takes at most "
                f"{LONGEST_UTTERANCE}; cut it into utterances"
            )
        cache = FrameCache(encoder.cnn, self.cache, self.cache_gb)
        sizes = [encoder.cnn.frames(clip.samples) for clip in clips]
        return [clip.id for clip in clips], Examples(sizes, lambda index: cache(clips[index]))

    def vectors(self, name: str, encoder: Encoder | None) -> tuple[list[str], Tensor]:
        """The mean over time of the frozen encoder's frames, or with no encoder of fbank."""
        if encoder:
            assert self.means is not None, "a frozen encoder is read from its means"
            return Means(self.workdir, self.means, encoder.width).read(
                name, encoder.config["num_hidden_layers"]
            )
        features = read_features(self.workdir / "data" / name / "feats.scp")
        means = {key: torch.from_numpy(matrix.mean(0)) for key, matrix in features}
        return list(means), torch.stack(list(means.values()))

    def labelled_frames(self, names: list[str], encoder: Encoder) -> Labelled:
        ids, examples = zip(*(self.frames(name, encoder) for name in names), strict=True)
        return Labelled(Examples.joined(examples), self._labels(names, ids))

    def labelled_vectors(self, names: list[str], encoder: Encoder | None) -> tuple[Tensor, Tensor]:
        ids, vectors = zip(*(self.vectors(name, encoder) for name in names), strict=True)
        return torch.cat(vectors), self._labels(names, ids)

    def _labels(self, names: list[str], ids: Sequence[list[str]]) -> Tensor:
        return torch.cat([labels_of(self.workdir, *each) for each in zip(names, ids, strict=True)])


def labels_of(workdir: Path, name: str, ids: list[str]) -> Tensor:
    return read_targets(workdir / "data" / original_set(name), (original_id(name, key) for key in ids), [])


def train_end_to_end(config: EndToEnd, sets: SpeechSets, init: Path | None, out: Path, seed: int) -> None:
    if is_trained(out):
        return
    encoder = Encoder(init, sets.device, config.layer, config.training.dropout) if init else None
    groups = (["train", *[AUGMENTED] * config.augment], ["dev"])
    if encoder and not config.frozen:
        trainer = Trainer(Wav2VecClassifier(encoder), config.training, sets.device, out, seed)
        trainer.fit(*(sets.labelled_frames(names, encoder) for names in groups))
    else:
        train, dev = (sets.labelled_vectors(names, encoder) for names in groups)
        model = VectorClassifier(train[0].shape[1], encoder)
        trainer = fit_head(model, train, dev, config.standardise, config.training, sets.device, out, seed)
    trainer.save_model()


def score_end_to_end(folder: Path, sets: SpeechSets, names: list[str], out: Path) -> None:
    kind, head = read_head(folder)
    encoder = None if kind == "fbank" else Encoder(folder, sets.device)
    tuned = encoder if kind == "wav2vec" else None
    model: Classifier = Wav2VecClassifier(tuned) if tuned else VectorClassifier(head["weight"].shape[1])
    model.head.load_state_dict(head)
    model.to(sets.device.where).eval()
    for name in names:
        if (out / name / "scores").exists():
            continue
        if tuned:
            ids, examples = sets.frames(name, tuned)
        else:
            ids, vectors = sets.vectors(name, encoder)
            examples = Examples.held(list(vectors))
        scores = infer_in_parts(model.toxicity, examples, sets.device, out / name / "parts")
        write_scores(out / name / "scores", ids, scores.tolist())
