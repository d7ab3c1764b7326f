"""Any audio encoder that transformers has, such as Whisper's or Parakeet's."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.errors import UserError
from detoxy.models import stock
from detoxy.models.checkpoint import check_layer, settings_of_output
from detoxy.models.device import Device

# A longer clip is encoded in even windows of at most this length, whose frames are joined.
WINDOW_SECONDS = 30
_HIDDEN_DROPOUTS = ("dropout", "hidden_dropout", "hidden_dropout_prob")


def _configure(folder: Path, layer: int | None, dropout: float) -> tuple[Any, int]:
    """No blocks above `layer`; and as on the fast path, no masking, layerdrop or dropout in attention."""
    config = stock.read_config(folder)
    part, depth = stock.depth_setting(config, folder)
    layer = check_layer(layer, getattr(part, depth), folder)
    setattr(part, depth, layer)
    for name, value in vars(part).items():
        if isinstance(value, float) and ("drop" in name or name.startswith("mask_")):
            setattr(part, name, dropout if name in _HIDDEN_DROPOUTS else 0.0)
    return config, layer


def _load(folder: Path, config: Any) -> Any:
    """The innermost part of the model that takes audio, without any decoder or head."""
    whole, missing = stock.load_model(stock.saved_class(config), folder, config)
    found = [
        (name, module)
        for name, module in whole.named_modules()
        if isinstance(module, transformers.PreTrainedModel)
        and stock.first_input(module) in stock.AUDIO_INPUTS
    ]
    if not found:
        raise UserError(f"{folder} has model_type = {config.model_type!r}, which has no audio encoder")
    name, model = found[0]
    # A decoder may take audio too, but comes after the encoder.
    for inner, module in found[1:]:
        if inner.startswith(name):
            name, model = inner, module
    if lacking := [each for each in missing if each.startswith(name) and "masked_spec_embed" not in each]:
        raise UserError(f"the weights in {folder} lack {lacking[0]}")
    # As on the fast path, the CNN of wav2vec 2.0's relatives is never trained.
    if hasattr(cnn := getattr(model, "feature_extractor", None), "_freeze_parameters"):
        cnn._freeze_parameters()  # type: ignore[union-attr]
    return model


def _states(output: Any) -> Tensor:
    states: Tensor = output if isinstance(output, Tensor) else output[0]
    return states


class _Network(nn.Module):
    """From waveforms to frames. Each is run alone, since padding changes what many encoders give."""

    def __init__(self, model: Any, prepare: stock.Preprocessor) -> None:
        super().__init__()
        self.model, self.prepare = model, prepare
        # Whisper's extractor cuts or pads a clip to so many samples, and AST's to so many frames of 10 ms.
        self.padded: int | None = getattr(prepare.extractor, "n_samples", None)
        self.fixed: int = self.padded or 160 * (getattr(prepare.extractor, "max_length", None) or 0)
        self.window = self.fixed or WINDOW_SECONDS * SAMPLE_RATE

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its published statistics, or training and scoring would see other frames."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.eval()
        return self

    def windows(self, clip: Tensor) -> list[Samples]:
        return np.array_split(clip.cpu().numpy(), max(math.ceil(len(clip) / self.window), 1))

    def run(self, samples: Samples) -> Tensor:
        """Rows by frames by channels, without the frames of padding."""
        states = _states(self.model(**self.prepare(samples, self.model)))
        if self.padded:
            return states[:, : max(math.ceil(states.shape[1] * len(samples) / self.padded), 1)]
        return states

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        frames = []
        for windows in map(self.windows, clips):
            # A long clip is trained on by recomputing each window instead of storing it.
            recompute = torch.is_grad_enabled() and len(windows) > 1
            runs = (
                # The clip tells `checkpoint` whose random state to keep.
                checkpoint(lambda each, _: self.run(each), each, clips[0], use_reentrant=False)
                if recompute
                else self.run(each)
                for each in windows
            )
            frames.append(torch.cat([run[0] for run in runs]))
        return frames


class StockEncoder:
    def __init__(self, folder: Path, device: Device, layer: int | None = None, dropout: float = 0.0) -> None:
        config, self.depth = _configure(folder, layer, dropout)
        self.device, self.model = device, _load(folder, config).to(device.where)
        self.transformer = _Network(self.model, stock.Preprocessor(folder)).eval()
        with torch.no_grad():
            self.width = self.transformer.run(np.zeros(SAMPLE_RATE, np.float32)).shape[2]

    def features(self, samples: Samples) -> Tensor:
        return torch.from_numpy(samples)

    def fingerprint(self) -> None:
        return None

    def size(self, samples: int) -> int:
        fixed = self.transformer.fixed
        return (math.ceil(samples / fixed) * fixed if fixed else samples) // 320 + 1

    def settings(self) -> str:
        extractor = self.transformer.prepare.extractor
        return settings_of_output(self.model.config.to_dict()) + settings_of_output(extractor.to_dict())

    def layer_means(self, features: list[Tensor]) -> Tensor:
        """One pass gives all layers: their outputs go as one batch through what follows the last block."""
        lists = (each for each in self.model.modules() if isinstance(each, nn.ModuleList))
        blocks = max(
            (each for each in lists if len(each) == self.depth),
            key=lambda each: (len(list(each.modules())), sum(weight.numel() for weight in each.parameters())),
        )
        inputs: list[Tensor] = []

        def keep(_block: nn.Module, arguments: Any, options: Any) -> None:
            inputs.append(arguments[0] if arguments else options["hidden_states"])

        def stack(_block: nn.Module, _arguments: Any, output: Any) -> Any:
            layers = [*inputs, _states(output)]
            inputs.clear()
            if len({each.shape for each in layers}) > 1:
                raise UserError(
                    f"the layers of {type(self.model).__name__} differ in shape, so they cannot be probed "
                    "together; for a frozen system, set `architecture: pooled`"
                )
            return torch.cat(layers) if isinstance(output, Tensor) else (torch.cat(layers), *output[1:])

        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(block.register_forward_pre_hook(keep, with_kwargs=True))
            hooks.enter_context(blocks[-1].register_forward_hook(stack))
            means = []
            for windows in map(self.transformer.windows, features):
                runs = (self.transformer.run(each).float() for each in windows)
                sums, counts = zip(*((run.sum(1), run.shape[1]) for run in runs), strict=True)
                means.append(torch.stack(sums).sum(0) / sum(counts))
        return torch.stack(means)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder, save_original_format=False)
        self.transformer.prepare.extractor.save_pretrained(folder)
