"""The interface of every end-to-end system, and the built-in ones. See docs/architectures.md."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from detoxy.audio import Samples
from detoxy.errors import UserError
from detoxy.models.classifier import HEAD, Classifier, write_description
from detoxy.models.design import CODE, Design
from detoxy.models.encoder import Encoder, FbankEncoder
from detoxy.models.frozen_layers import FrozenLayers, LayerMix
from detoxy.models.layers.dropout import Dropout
from detoxy.models.pooling import POOLINGS
from detoxy.models.precision import autocast

# The weights that are neither the head's nor the encoder's, if there are any.
LAYERS = "layers.safetensors"


@dataclass(frozen=True)
class Setup:
    """What the recipe gives an architecture, beside its own options."""

    design: Design
    encoder: Encoder
    categories: Sequence[str] = ()
    # The user's file, as it was when it was run.
    code: bytes = b""


def _frozen_layers(encoder: Encoder) -> list[int]:
    return encoder.model.layers if isinstance(encoder, FrozenLayers) else []


class Architecture(Classifier):
    """Frames are pooled over time, and go into one linear layer. A subclass may replace any of it.

    `self.width` is the number of channels in a frame, and `self.outputs` that of logits: harmless, toxic,
    and one for each of `self.categories`.
    """

    centre: Tensor | None
    spread: Tensor | None

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.encoder.width, setup.categories)
        self.setup, self.encoder, self.transformer = setup, setup.encoder, setup.encoder.transformer
        self.width, self.outputs = setup.encoder.width, 2 + len(setup.categories)
        self.pooling = POOLINGS[setup.design.pooling](self.width)
        self.standardise(None, None)
        layers = _frozen_layers(setup.encoder)
        self.layer_mix = LayerMix(len(layers)) if len(layers) > 1 else None

    def features(self, samples: Samples) -> Tensor:
        """What is never trained, and so is computed once for a clip of float32 samples at 16 kHz."""
        return self.encoder.features(samples)

    def encode(self, examples: list[Tensor]) -> list[Tensor]:
        """From each clip's features to its frames by channels, through the encoder if that is trained."""
        with self.encoder.device.autocast():
            clips = [frames.float() for frames in self.transformer(examples)]
        if self.centre is not None and self.spread is not None:
            clips = [(frames - self.centre) / self.spread for frames in clips]
        return list(map(self.layer_mix, clips)) if self.layer_mix else clips

    def frame_odds(self, example: Tensor) -> Tensor | None:
        """For one clip's features, each frame's log-odds of toxicity, if the model can tell them."""
        return None

    def pool(self, frames: Tensor) -> Tensor:
        """From one clip's frames to one vector."""
        vector: Tensor = self.pooling(frames, frames)
        return vector

    def embed(self, examples: list[Tensor]) -> Tensor:
        return torch.stack([self.pool(frames) for frames in self.encode(examples)])

    @property
    def has_own_features(self) -> bool:
        return type(self).features is not Architecture.features

    def fingerprint(self) -> str | None:
        """The name under which `features` are cached. A class's own get a new one if its file changes."""
        inherited = self.encoder.fingerprint()
        if not (self.has_own_features and inherited):
            return inherited
        own = (inherited, type(self).__name__, self.setup.code, self.setup.design.options)
        return hashlib.sha256(repr(own).encode()).hexdigest()[:24]

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, weights in ((HEAD, self.head.state_dict()), (LAYERS, self._layers())):
            if weights:
                # Copies, since safetensors refuses weights that share their memory.
                save_file({key: value.clone().contiguous() for key, value in weights.items()}, folder / name)
        self._save_encoder(folder)
        if self.setup.code:
            (folder / CODE).write_bytes(self.setup.code)
        design, layers = self.setup.design, _frozen_layers(self.encoder)
        write_description(folder, design.kind, categories=self.categories, layers=layers, **design.stored())

    def load(self, folder: Path) -> None:
        """Read what `save` wrote, but for the encoder, which is loaded already."""
        head, layers = (
            load_file(path) if (path := folder / name).exists() else {} for name in (HEAD, LAYERS)
        )
        self.standardise(layers.get("centre"), layers.get("spread"))
        if missing := sorted(self._layers().keys() - layers.keys()):
            raise UserError(f"the weights in {folder} lack {missing[0]}")
        self.head.load_state_dict(head)
        self.load_state_dict(layers, strict=False)

    def standardise(self, centre: Tensor | None, spread: Tensor | None) -> None:
        self.register_buffer("centre", centre)
        self.register_buffer("spread", spread)

    def is_head(self, parameter: str) -> bool:
        return not parameter.startswith("transformer.")

    def _layers(self) -> dict[str, Tensor]:
        weights = self.state_dict().items()
        return {name: value for name, value in weights if not name.startswith(("head.", "transformer."))}

    def _save_encoder(self, folder: Path) -> None:
        self.encoder.save(folder)

    def __call__(self, examples: list[Tensor]) -> Any:
        # Only the encoder runs in bf16, whose eight bits would show in a score.
        with autocast(self.encoder.device.where, torch.float32):
            logits = super().__call__(examples)
        if logits.shape != (len(examples), self.outputs):
            raise UserError(
                f"{type(self).__name__}.forward gave a tensor of shape {list(logits.shape)}; expected "
                f"{[len(examples), self.outputs]}: a clip's logits are harmless, toxic and each category"
            )
        return logits


class LinearArchitecture(Architecture):
    """One linear layer on the mean over time, which is taken before training."""

    def features(self, samples: Samples) -> Tensor:
        return super().features(samples).mean(0, keepdim=True)

    def _save_encoder(self, folder: Path) -> None:
        # Its fbank is stage 2's, and the export takes the options from there.
        if not (self.setup.design.reads_means and isinstance(self.encoder, FbankEncoder)):
            super()._save_encoder(folder)


class FramewiseArchitecture(Architecture):
    """A two-layer network scores each frame, and the scores are pooled.

    With `context`, a further layer between the two sees that many frames on either side.
    """

    def __init__(self, setup: Setup, hidden: int = 256, context: int = 0, dropout: float = 0.0) -> None:
        super().__init__(setup)
        for name, value, is_valid, expected in (
            ("hidden", hidden, hidden >= 1, "at least 1"),
            ("context", context, context >= 0, "at least 0"),
            ("dropout", dropout, 0 <= dropout < 1, "at least 0 and under 1"),
        ):
            if not is_valid:
                raise UserError(f"the option `{name}` of framewise is {value}; expected {expected}")
        self.hidden, self.head = nn.Linear(self.width, hidden), nn.Linear(hidden, self.outputs - 1)
        self.dropout, self.context = Dropout(dropout), _Context(hidden, context) if context else None

    def _frame_logits(self, clips: list[Tensor]) -> tuple[Tensor, ...]:
        lengths = list(map(len, clips))
        rows = functional.gelu(self.hidden(torch.cat(clips)))
        if self.context:
            rows = rows + self.context(self.dropout(rows), lengths)
        logits: tuple[Tensor, ...] = self.head(self.dropout(rows)).split(lengths)
        return logits

    def frame_odds(self, example: Tensor) -> Tensor:
        return self._frame_logits(self.encode([example]))[0][:, 0]

    def forward(self, examples: list[Tensor]) -> Tensor:
        clips = self.encode(examples)
        odds = [self.pooling(*each) for each in zip(self._frame_logits(clips), clips, strict=True)]
        # Harmless is what no frame speaks against, so its logit is 0.
        return functional.pad(torch.stack(odds), (1, 0))


class _Context(nn.Module):
    """A separable convolution over time, on clips that are packed as rows. None sees another."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.over_time = nn.Conv2d(width, width, (2 * reach + 1, 1), padding=(reach, 0), groups=width)
        self.across, self.reach = nn.Linear(width, width), reach

    def forward(self, rows: Tensor, lengths: list[int]) -> Tensor:
        # One row of an image with its channels last, and zeros between the clips: a CPU is 25 times
        # faster at that than at a padded batch.
        clips = torch.repeat_interleave(torch.tensor(lengths))
        places = (torch.arange(len(rows)) + self.reach * clips).to(rows.device)
        spaced = rows.new_zeros(int(places[-1]) + 1, rows.shape[1]).index_copy(0, places, rows)
        filtered = self.over_time(spaced[None, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return functional.gelu(self.across(filtered[0, :, 0].index_select(0, places)))
