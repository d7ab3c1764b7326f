"""What the classifiers of speech and of text have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from detoxy.errors import UserError
from detoxy.files import write_json
from detoxy.models.checkpoint import read_settings
from detoxy.models.losses import cross_entropy, to_probabilities
from detoxy.models.precision import autocast
from detoxy.versions import check_format

# Format 3 is written only for a model that lists the `layers` of a frozen encoder.
FORMAT = 3
DESCRIPTION, HEAD = "classifier.json", "head.safetensors"


class Classifier(nn.Module):
    """One vector for each example, then one linear layer: harmless, toxic, and each of `categories`."""

    kind: str

    def __init__(self, width: int, categories: Sequence[str] = ()) -> None:
        super().__init__()
        self.categories = list(categories)
        self.head = nn.Linear(width, 2 + len(categories))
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

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """One number for each example. `targets` has the columns of `probabilities`, with NaN if unknown."""
        return cross_entropy(logits, targets, self.categories)

    def probabilities(self, examples: list[Tensor]) -> Tensor:
        """A row for each example: its toxicity, then each category."""
        return to_probabilities(self(examples), self.categories)

    def is_head(self, parameter: str) -> bool:
        """Whether the parameter of that name is trained at `head_learning_rate`."""
        return parameter.startswith("head.")

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_file(self.head.state_dict(), folder / HEAD)
        write_description(folder, self.kind, categories=self.categories)


def write_description(folder: Path, kind: str, **fields: Any) -> None:
    """Empty fields are left out, and a model that has no others stays in format 1."""
    fields = {key: value for key, value in fields.items() if value}
    version = FORMAT if "layers" in fields else 2 if fields else 1
    write_json(folder / DESCRIPTION, {"format": version, "kind": kind, **fields})


def read_description(folder: Path) -> dict[str, Any]:
    description = read_settings(folder, DESCRIPTION)
    check_format(description.get("format"), FORMAT, folder)
    return {"categories": []} | description


def read_head(folder: Path) -> tuple[str, dict[str, Tensor]]:
    try:
        return read_description(folder)["kind"], load_file(folder / HEAD)
    except (SafetensorError, FileNotFoundError) as error:
        raise UserError(f"the head of the classifier in {folder} is damaged: {error}") from error


class VectorClassifier(Classifier):
    """For examples that are one vector each."""

    def embed(self, examples: list[Tensor]) -> Tensor:
        return torch.stack(examples).flatten(1)
