"""Each layer's mean over time of a frozen encoder, computed once for every classifier that reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from detoxy.config.schema import Training
from detoxy.datadir.archive import read_index
from detoxy.files import Shard, atomic, pending_parts
from detoxy.models.classifier import Classifier
from detoxy.models.device import Device
from detoxy.models.encoder import LayeredEncoder
from detoxy.models.examples import Examples
from detoxy.models.inference import infer
from detoxy.training.trainer import Labelled, Trainer
from detoxy.workdir import Layout

_STORED = "<f4"
# A channel that hardly varies is not magnified without limit.
LEAST_DEVIATION = 1e-3


def write_means(encoder: LayeredEncoder, frames: Examples, device: Device, parts: Path, shard: Shard) -> None:
    """Parts that join into one array: clips in the order of their index, by layers, by channels."""
    for part, indexes in pending_parts(range(len(frames)), parts, shard):
        title = f"clips {indexes[0] + 1} to {indexes[-1] + 1} of {len(frames)}"
        means = infer(encoder.layer_means, frames.subset(indexes), device, title)
        with atomic(part) as scratch:
            scratch.write_bytes(means.numpy().astype(_STORED).tobytes())


@dataclass(frozen=True)
class Means:
    """What `write_means` left in `folder`/<set>/means, for the sets of a work folder."""

    layout: Layout
    folder: Path

    def width(self, layers: int) -> int:
        """The channels of an encoder that has so many layers, layer 0 included."""
        clips = len(read_index(self.layout.dump("train")))
        return (self.folder / "train" / "means").stat().st_size // (
            np.dtype(_STORED).itemsize * clips * layers
        )

    def read(self, name: str, layer: int, width: int) -> tuple[list[str], Tensor]:
        ids = [clip.id for clip in read_index(self.layout.dump(name))]
        stored = np.memmap(self.folder / name / "means", _STORED, "r").reshape(len(ids), -1, width)
        return ids, torch.from_numpy(np.array(stored[:, layer], np.float32))


@torch.no_grad()
def absorb(head: nn.Linear, mean: Tensor, deviation: Tensor) -> None:
    """Turn a head that was trained on standardised vectors into one for the vectors themselves."""
    head.weight.div_(deviation.to(head.weight))
    head.bias.sub_(head.weight @ mean.to(head.weight))


def fit_head(
    model: Classifier,
    train: tuple[Tensor, Tensor],
    dev: tuple[Tensor, Tensor],
    standardise: bool,
    config: Training,
    device: Device,
    out: Path,
    seed: int,
) -> Trainer:
    """Train on vectors and their targets."""
    mean, deviation = torch.zeros(train[0].shape[1]), torch.ones(train[0].shape[1])
    if standardise:
        mean, deviation = train[0].mean(0), train[0].std(0, correction=0).clamp_min(LEAST_DEVIATION)
    trainer = Trainer(model, config, device, out, seed)
    trainer.fit(
        *(
            Labelled(Examples.held(list(((vectors - mean) / deviation)[:, None])), targets)
            for vectors, targets in (train, dev)
        )
    )
    absorb(model.head, mean, deviation)
    return trainer
