"""Training and running the classifiers of speech."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from detoxy.audio import SAMPLE_RATE
from detoxy.config.schema import EndToEnd
from detoxy.datadir.archive import read_index
from detoxy.datadir.directory import read_labels
from detoxy.datadir.features import read_features
from detoxy.errors import UserError
from detoxy.evaluation.scores import write_scores
from detoxy.models.classifier import Classifier, VectorClassifier, Wav2VecClassifier, read_head
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder
from detoxy.training.cache import FrameCache
from detoxy.training.examples import Examples
from detoxy.training.inference import infer_in_parts
from detoxy.training.trainer import Labelled, Trainer, is_trained

LONGEST_CLIP_SECONDS = 600


@dataclass(frozen=True)
class SpeechSets:
    """The sets of a work folder, as a classifier's examples."""

    workdir: Path
    cache: Path
    cache_gb: float
    device: Device

    def frames(self, name: str, encoder: Encoder) -> tuple[list[str], Examples]:
        clips = read_index(self.workdir / "dump" / name)
        longest = max(clips, key=lambda clip: clip.samples)
        if longest.samples > LONGEST_CLIP_SECONDS * SAMPLE_RATE:
            raise UserError(
                f"{longest.id} lasts {longest.samples / SAMPLE_RATE:.0f} s, and a classifier takes at most "
                f"{LONGEST_CLIP_SECONDS}; cut it into utterances"
            )
        cache = FrameCache(encoder.cnn, self.cache, self.cache_gb)
        sizes = [encoder.cnn.frames(clip.samples) for clip in clips]
        return [clip.id for clip in clips], Examples(sizes, lambda index: cache(clips[index]))

    def vectors(self, name: str, encoder: Encoder | None, out: Path) -> tuple[list[str], Tensor]:
        """The mean over time of the encoder's frames, kept under `out`, or with no encoder of fbank."""
        if encoder:
            ids, frames = self.frames(name, encoder)
            return ids, infer_in_parts(
                Wav2VecClassifier(encoder).embed, frames, self.device, out / "vectors" / name
            )
        features = read_features(self.workdir / "data" / name / "feats.scp")
        means = {key: torch.from_numpy(matrix.mean(0)) for key, matrix in features}
        return list(means), torch.stack(list(means.values()))

    def labelled(self, name: str, ids: list[str], examples: Examples) -> Labelled:
        labels = read_labels(self.workdir / "data" / name)
        return Labelled(examples, torch.tensor([labels[key] for key in ids]))


def train_end_to_end(config: EndToEnd, sets: SpeechSets, init: Path | None, out: Path, seed: int) -> None:
    if is_trained(out):
        return
    encoder = Encoder(init, sets.device, config.layer, config.training.dropout) if init else None
    if encoder and not config.frozen:
        trainer = Trainer(Wav2VecClassifier(encoder), config.training, sets.device, out, seed)
        trainer.fit(*(sets.labelled(name, *sets.frames(name, encoder)) for name in ("train", "dev")))
    else:
        # Nothing below the head changes, so each clip is encoded once however many epochs follow.
        (train_ids, train), (dev_ids, dev) = (sets.vectors(name, encoder, out) for name in ("train", "dev"))
        mean, deviation = torch.zeros(train.shape[1]), torch.ones(train.shape[1])
        if config.standardise:
            mean, deviation = train.mean(0), train.std(0, correction=0).clamp_min(1e-3)
        model = VectorClassifier(train.shape[1], encoder)
        trainer = Trainer(model, config.training, sets.device, out, seed)
        trainer.fit(
            sets.labelled("train", train_ids, Examples.held(list((train - mean) / deviation))),
            sets.labelled("dev", dev_ids, Examples.held(list((dev - mean) / deviation))),
        )
        model.absorb(mean, deviation)
    trainer.save_model()


def score_end_to_end(folder: Path, sets: SpeechSets, names: list[str], out: Path) -> None:
    kind, head = read_head(folder)
    encoder = None if kind == "fbank" else Encoder(folder, sets.device)
    model: Classifier = Wav2VecClassifier(encoder) if encoder else VectorClassifier(head["weight"].shape[1])
    model.head.load_state_dict(head)
    model.to(sets.device.where).eval()
    for name in names:
        if (out / name / "scores").exists():
            continue
        if encoder:
            ids, examples = sets.frames(name, encoder)
        else:
            ids, vectors = sets.vectors(name, None, out)
            examples = Examples.held(list(vectors))
        scores = infer_in_parts(model.toxicity, examples, sets.device, out / name / "parts")
        write_scores(out / name / "scores", ids, scores.tolist())
