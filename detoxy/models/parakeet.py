"""Parakeet's encoder, a Fast Conformer (Rekesh et al., 2023), for inference at little cost.

Clips are packed end to end as rows, so a batch has no padding, and no clip's frames depend on another clip.
"""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.models.checkpoint import read_settings
from detoxy.models.device import Device
from detoxy.models.frozen import FrozenWeights
from detoxy.models.layers.int8 import NARROWEST
from detoxy.models.precision import autocast
from detoxy.models.whisper_network import mel_filters

# The settings that this code is written for. A model with others runs in transformers' own.
_ENCODER = {
    "hidden_act": "silu",
    "subsampler_hidden_act": "relu",
    "subsampling_factor": 8,
    "subsampling_conv_kernel_size": 3,
    "subsampling_conv_stride": 2,
}
_FFT, _WINDOW, _HOP, _PREEMPHASIS = 512, 400, 160, 0.97
_INPUT = {
    "sampling_rate": SAMPLE_RATE,
    "n_fft": _FFT,
    "win_length": _WINDOW,
    "hop_length": _HOP,
    "preemphasis": _PREEMPHASIS,
}
# Samples in a frame of the output.
FRAME = 8 * _HOP
# A shorter clip is filled out with silence, as it is for any model that transformers runs.
_LEAST_SAMPLES = SAMPLE_RATE // 4
_BATCH_NORM_EPSILON = 1e-5


def encoder_config(folder: Path) -> dict[str, Any]:
    config = read_settings(folder, "config.json")
    return dict(config.get("encoder_config") or config)


def is_parakeet(folder: Path) -> bool:
    config = encoder_config(folder)
    if config.get("model_type") != "parakeet_encoder" or not (folder / "preprocessor_config.json").is_file():
        return False
    given = read_settings(folder, "preprocessor_config.json") | config
    expected = _ENCODER | _INPUT | {"num_key_value_heads": config["num_attention_heads"]}
    return all(given.get(key, value) == value for key, value in expected.items())


def _log_mel(samples: Samples, filters: Tensor) -> Tensor:
    """Time by bins, each bin with zero mean and unit variance."""
    wave = torch.from_numpy(np.pad(samples, (0, max(_LEAST_SAMPLES - len(samples), 0))))
    wave = torch.cat([wave[:1], wave[1:] - _PREEMPHASIS * wave[:-1]])
    window = torch.hann_window(_WINDOW, periodic=False)
    spectrum = torch.stft(wave, _FFT, _HOP, _WINDOW, window, pad_mode="constant", return_complex=True)[:, :-1]
    levels = (filters @ (spectrum.real.square() + spectrum.imag.square()) + 2**-24).log()
    deviation, mean = torch.std_mean(levels, 1, keepdim=True)
    return ((levels - mean) / (deviation + 1e-5)).T


def _pair(weights: FrozenWeights, name: str) -> tuple[Tensor, Tensor]:
    """A layer's weight and bias. Some models have no biases."""
    weight, bias = weights.weight(name), f"{name}.bias"
    return weight, weights[bias] if bias in weights.stored else weight.new_zeros(len(weight))


class _Subsampling:
    """In fp32: it is a fiftieth of the work, and every layer would inherit its errors."""

    def __init__(self, weights: FrozenWeights, config: dict[str, Any]) -> None:
        self.filters, self.where = mel_filters(config["num_mel_bins"], _FFT), weights.where
        self.convolutions = [_pair(weights, f"subsampling.layers.{number}") for number in (0, 2, 3, 5, 6)]
        scale = config["hidden_size"] ** 0.5 if config.get("scale_input", True) else 1.0
        weight, self.bias = (scale * each for each in _pair(weights, "subsampling.linear"))
        # For an input with its channels last, which is how the convolutions are fastest.
        self.weight = weight.unflatten(1, (config["subsampling_conv_channels"], -1)).mT.flatten(1)

    def __call__(self, samples: Samples) -> Tensor:
        levels = functional.pad(_log_mel(samples, self.filters).to(self.where), (1, 1, 1, 1))
        (weight, bias), *others = self.convolutions
        patches = levels.unfold(0, 3, 2).unfold(1, 3, 2).flatten(2)
        states = functional.linear(patches, weight.flatten(1), bias).relu_()
        for depthwise, (weight, bias) in zip(others[::2], others[1::2], strict=True):
            image = functional.conv2d(states[None].permute(0, 3, 1, 2), *depthwise, 2, 1, groups=len(bias))
            states = functional.linear(image[0].permute(1, 2, 0), weight.flatten(1), bias).relu_()
        return functional.linear(states.flatten(1), self.weight, self.bias)


class _FeedForward:
    def __init__(self, weights: FrozenWeights, block: str, name: str) -> None:
        self.widen = weights.linear(f"{block}.{name}.linear1", norm=weights.norm(f"{block}.norm_{name}"))
        self.narrow = weights.linear(f"{block}.{name}.linear2")

    def __call__(self, rows: Tensor) -> Tensor:
        return self.narrow(functional.silu(self.widen(rows), inplace=True))


class _RelativeAttention:
    def __init__(self, weights: FrozenWeights, block: str, heads: int, distances: Tensor) -> None:
        name, self.heads = f"{block}.self_attn", heads
        norm = weights.norm(f"{block}.norm_self_att")
        self.all_three = weights.linear(*(f"{name}.{each}_proj" for each in "qkv"), norm=norm)
        self.out = weights.linear(f"{name}.o_proj")
        self.for_content, self.for_distance = (weights[f"{name}.bias_{each}"][:, None] for each in "uv")
        # The keys of the distances are the same for every clip. As head by channel by distance.
        keys = (weights[f"{name}.relative_k_proj.weight"] @ distances.T).unflatten(0, (heads, -1))
        self.distances = keys * keys.shape[1] ** -0.5

    def _attend(self, clip: Tensor) -> Tensor:
        query, key, value = clip.float().unflatten(1, (3, self.heads, -1)).permute(1, 2, 0, 3)
        count, middle = len(clip), self.distances.shape[2] // 2
        scores = (query + self.for_distance) @ self.distances[:, :, middle - count + 1 : middle + count]
        # Each row starts one place before the last, so that a column is a key and not a distance.
        scores = scores.as_strided(
            (self.heads, count, count), (scores.stride(0), 2 * count - 2, 1), count - 1
        )
        scores = torch.baddbmm(scores, query + self.for_content, key.mT, alpha=key.shape[2] ** -0.5)
        return torch.bmm(scores.softmax(2), value).transpose(0, 1).flatten(1)

    def __call__(self, rows: Tensor, lengths: list[int]) -> Tensor:
        clips = self.all_three(rows).split(lengths)
        return self.out(torch.cat([self._attend(clip) for clip in clips]))


class _Convolution:
    def __init__(self, weights: FrozenWeights, block: str) -> None:
        name = f"{block}.conv"
        self.widen = weights.linear(f"{name}.pointwise_conv1", norm=weights.norm(f"{block}.norm_conv"))
        self.out = weights.linear(f"{name}.pointwise_conv2")
        # The batch norm is folded into the taps.
        (taps, bias), (gain, shift) = (
            _pair(weights, f"{name}.{each}") for each in ("depthwise_conv", "norm")
        )
        gain = gain * (weights[f"{name}.norm.running_var"] + _BATCH_NORM_EPSILON).rsqrt()
        self.taps = (taps[:, 0].T * gain).contiguous()
        self.bias = (bias - weights[f"{name}.norm.running_mean"]) * gain + shift

    def _filter(self, clip: Tensor) -> Tensor:
        reach = len(self.taps) // 2
        padded, total = functional.pad(clip, (0, 0, reach, reach)), self.bias.repeat(len(clip), 1)
        for start, tap in enumerate(self.taps):
            total.addcmul_(padded[start : start + len(clip)], tap)
        return functional.silu(total, inplace=True)

    def __call__(self, rows: Tensor, lengths: list[int]) -> Tensor:
        clips = functional.glu(self.widen(rows).float()).split(lengths)
        return self.out(torch.cat([self._filter(clip) for clip in clips]))


class _ConformerBlock:
    def __init__(self, weights: FrozenWeights, name: str, heads: int, distances: Tensor) -> None:
        self.first, self.last = (_FeedForward(weights, name, f"feed_forward{number}") for number in (1, 2))
        self.attention = _RelativeAttention(weights, name, heads, distances)
        self.convolution, self.norm = _Convolution(weights, name), weights.norm(f"{name}.norm_out")

    def __call__(self, rows: Tensor, lengths: list[int]) -> Tensor:
        rows = rows.add(self.first(rows), alpha=0.5)
        rows += self.attention(rows, lengths)
        rows += self.convolution(rows, lengths)
        states: Tensor = self.norm(rows.add_(self.last(rows), alpha=0.5))
        return states


def _distances(frames: int, width: int) -> Tensor:
    """A sinusoid for each distance that so many frames can have, from the highest down."""
    rates = 1 / 10000 ** (torch.arange(0, width, 2) / width)
    angles = torch.arange(frames - 1, -frames, -1)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


class ParakeetLayers:
    """The first `depth` blocks, for clips of up to `seconds`. Those above them are never read."""

    def __init__(self, folder: Path, device: Device, depth: int, seconds: int) -> None:
        config, self.where = encoder_config(folder), device.where
        width, heads = config["hidden_size"], config["num_attention_heads"]
        weights = FrozenWeights(folder, device, "encoder.")
        # A convolution over one frame is a linear layer.
        weights.stored |= {
            name: value.squeeze(2)
            for name, value in weights.stored.items()
            if value.ndim == 3 and "point" in name
        }
        in_int8 = weights.in_int8([Path(__file__)]) if device.int8 and width >= NARROWEST else nullcontext()
        with in_int8, autocast(self.where, torch.float32):
            self.subsampling = _Subsampling(weights, config)
            distances = _distances(seconds * SAMPLE_RATE // FRAME + 1, width).to(self.where)
            self.blocks = [_ConformerBlock(weights, f"layers.{at}", heads, distances) for at in range(depth)]

    @torch.no_grad()
    def __call__(self, clips: Sequence[Samples], layers: Collection[int]) -> list[dict[int, Tensor]]:
        """For each clip, the frames of those layers, where 1 is the first block's output."""
        with autocast(self.where, torch.float32):
            inputs = [self.subsampling(clip) for clip in clips]
            rows, lengths, found = torch.cat(inputs), list(map(len, inputs)), {}
            for layer, block in enumerate(self.blocks[: max(layers)], 1):
                rows = block(rows, lengths)
                if layer in layers:
                    found[layer] = rows
        spans = pairwise(accumulate(lengths, initial=0))
        return [{layer: rows[start:end] for layer, rows in found.items()} for start, end in spans]
