"""Classifiers of speech, and what all classifiers have in common."""

from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from detoxy.files import read_json, write_json
from detoxy.models.encoder import Encoder
from detoxy.models.precision import autocast
from detoxy.versions import check_format

FORMAT = 1
DESCRIPTION = "classifier.json"
Kind = Literal["fbank", "frozen", "wav2vec", "text"]


class Classifier(nn.Module):
    """One vector for each example, then one linear layer with two outputs: harmless and toxic."""

    kind: Kind

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Linear(width, 2)
        # Starting from no opinion makes the first updates count, and takes nothing from the seed.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def embed(self, examples: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, examples: list[Tensor]) -> Tensor:
        vectors = self.embed(examples).float()
        with autocast(vectors.device, torch.float32):
            logits: Tensor = self.head(vectors)
        return logits

    def toxicity(self, examples: list[Tensor]) -> Tensor:
        probabilities: Tensor = self(examples).softmax(1)
        return probabilities[:, 1]

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_file(self.head.state_dict(), folder / "head.safetensors")
        write_json(folder / DESCRIPTION, {"format": FORMAT, "kind": self.kind})


def read_head(folder: Path) -> tuple[Kind, dict[str, Tensor]]:
    description = read_json(folder / DESCRIPTION)
    check_format(description["format"], FORMAT, folder)
    return description["kind"], load_file(folder / "head.safetensors")


class VectorClassifier(Classifier):
    """For examples that are vectors already: the mean of fbank, or of a frozen `encoder`'s frames."""

    def __init__(self, width: int, encoder: Encoder | None = None) -> None:
        super().__init__(width)
        self.kind, self.frozen = "frozen" if encoder else "fbank", encoder

    def embed(self, examples: list[Tensor]) -> Tensor:
        return torch.stack(examples)

    @torch.no_grad()
    def absorb(self, mean: Tensor, deviation: Tensor) -> None:
        """Turn a head that was trained on standardised vectors into one for the vectors themselves."""
        self.head.weight.div_(deviation.to(self.head.weight))
        self.head.bias.sub_(self.head.weight @ mean.to(self.head.weight))

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.frozen:
            self.frozen.save(folder)


class Wav2VecClassifier(Classifier):
    """For examples that are the CNN's frames."""

    kind = "wav2vec"

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.width)
        self.encoder, self.transformer = encoder, encoder.transformer

    def embed(self, examples: list[Tensor]) -> Tensor:
        return torch.stack([frames.float().mean(0) for frames in self.transformer(examples)])

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.encoder.save(folder)
