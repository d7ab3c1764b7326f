"""Each layer's mean over time of a frozen encoder, computed once for every classifier that reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from detoxy.config.schema import Training
from detoxy.datadir.archive import read_index
from detoxy.files import Shard, atomic, pending_parts
from detoxy.models.checkpoint import read_settings
from detoxy.models.classifier import VectorClassifier
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder
from detoxy.models.examples import Examples
from detoxy.models.inference import infer
from detoxy.training.trainer import Labelled, Trainer

_STORED = "<f4"


def write_means(encoder: Encoder, frames: Examples, device: Device, parts: Path, shard: Shard) -> None:
    """Parts that join into one array: clips in the order of their index, by layers, by channels."""

    for part, indexes in pending_parts(range(len(frames)), parts, shard):
        title = f"clips {indexes[0] + 1} to {indexes[-1] + 1} of {len(frames)}"
        means = infer(encoder.transformer.layer_means, frames.subset(indexes), device, title)
        with atomic(part) as scratch:
            scratch.write_bytes(means.numpy().astype(_STORED).tobytes())


@dataclass(frozen=True)
class Means:
    """What `write_means` left in `folder`/<set>/means, for the sets of `workdir`."""

    workdir: Path
    folder: Path
    width: int

    @classmethod
    def of(cls, model: Path, workdir: Path, folder: Path) -> "Means":
        return cls(workdir, folder, read_settings(model, "config.json")["hidden_size"])

    def read(self, name: str, layer: int) -> tuple[list[str], Tensor]:
        ids = [clip.id for clip in read_index(self.workdir / "dump" / name)]
        stored = np.memmap(self.folder / name / "means", _STORED, "r").reshape(len(ids), -1, self.width)
        return ids, torch.from_numpy(np.array(stored[:, layer], np.float32))


def fit_head(
    model: VectorClassifier,
    train: tuple[Tensor, Tensor],
    dev: tuple[Tensor, Tensor],
    standardise: bool,
    config: Training,
    device: Device,
    out: Path,
    seed: int,
) -> Trainer:
    """Train on vectors and their labels."""
    mean, deviation = torch.zeros(train[0].shape[1]), torch.ones(train[0].shape[1])
    if standardise:
        mean, deviation = train[0].mean(0), train[0].std(0, correction=0).clamp_min(1e-3)
    trainer = Trainer(model, config, device, out, seed)
    trainer.fit(
        *(
            Labelled(Examples.held(list((vectors - mean) / deviation)), labels)
            for vectors, labels in (train, dev)
        )
    )
    model.absorb(mean, deviation)
    return trainer
