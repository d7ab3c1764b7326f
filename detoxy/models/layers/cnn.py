"""wav2vec 2.0's convolutional front end, as matrix products. No statistic in it includes padding.

A CPU takes a short stretch of one clip at a time, so that the large first layers stay in its cache.
A GPU takes a whole batch, laid end to end.
"""

import hashlib
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from detoxy.audio import Samples
from detoxy.models.device import Device
from detoxy.models.layers.strided import convolve
from detoxy.models.layers.transfer import send
from detoxy.models.precision import autocast

_EPSILON = 1e-5
# In a stretch. In training each stretch makes a gradient for every weight, so they are longer.
_FRAMES_ON_CPU, _FRAMES_IN_TRAINING, _FRAMES_ON_GPU = 64, 256, 2048


class Cnn:
    def __init__(
        self, config: dict[str, Any], weights: dict[str, Tensor], normalise: bool, device: Device
    ) -> None:
        """`weights` are those under `feature_extractor.` in a transformers checkpoint.

        Gradients flow back to them from `packed`. Once they have changed, make a new `Cnn`.
        """
        self.weights, self.normalise, self.device = weights, normalise, device
        self.shapes: list[tuple[int, int]] = list(
            zip(config["conv_kernel"], config["conv_stride"], strict=True)
        )
        self.hop = math.prod(config["conv_stride"])
        self.field = 1
        for kernel, stride in reversed(self.shapes):
            self.field = (self.field - 1) * stride + kernel
        self.group_norm = config["feat_extract_norm"] == "group"
        self.matrices: list[Tensor] = []
        self.biases: list[Tensor | None] = []
        self.norms: list[tuple[Tensor, Tensor]] = []
        for index in range(len(self.shapes)):
            layer = {
                name.split(".", 2)[2]: value.to(device.where, torch.float32)
                for name, value in weights.items()
                if name.startswith(f"conv_layers.{index}.")
            }
            # The waveform has more than bf16's eight bits, so the first layer stays in fp32.
            dtype = device.dtype if index else torch.float32
            matrix = layer["conv.weight"].permute(2, 1, 0).flatten(0, 1)
            self.matrices.append(matrix.to(dtype).contiguous())
            self.biases.append(layer["conv.bias"].to(dtype) if "conv.bias" in layer else None)
            if "layer_norm.weight" in layer:
                self.norms.append((layer["layer_norm.weight"].to(dtype), layer["layer_norm.bias"].to(dtype)))

    def fingerprint(self) -> str:
        """A name for everything that decides the output, but for the audio."""
        digest = hashlib.sha256(
            repr((self.shapes, self.normalise, self.group_norm, self.device.dtype)).encode()
        )
        for name in sorted(self.weights):
            digest.update(self.weights[name].float().contiguous().numpy().data)
        return digest.hexdigest()[:24]

    def frames(self, samples: int) -> int:
        return (max(samples, self.field) - self.field) // self.hop + 1

    def _first_layer(self, waves: Tensor, lengths: list[int]) -> Tensor:
        """For each clip the first layer's matrix, with the group norm folded in and the bias as its last row.

        The layer is linear, so the mean and variance of its outputs follow from those of its few inputs.
        """
        matrix, bias, (kernel, stride) = self.matrices[0], self.biases[0], self.shapes[0]
        bias = matrix.new_zeros(matrix.shape[1]) if bias is None else bias
        if not self.group_norm:
            return torch.cat([matrix, bias[None]]).expand(len(waves), -1, -1)
        # With more taps than channels, as in a filter bank, it is less work to look at the outputs after all.
        dtype = torch.float64 if (has_few_taps := kernel < matrix.shape[1]) else torch.float32
        exact, inputs = matrix.to(dtype), waves.to(dtype).unfold(1, kernel, stride).contiguous()
        counts = send((torch.tensor(lengths) - kernel) // stride + 1, waves.device)[:, None, None]
        inside = (torch.arange(inputs.shape[1], device=waves.device)[:, None] < counts).to(dtype)
        mean = inside.mT @ inputs / counts
        centred = (inputs - mean).mul_(inside)
        squares = centred.mT @ centred @ exact * exact if has_few_taps else (centred @ exact).square()
        # The norm takes the bias out again. Its gradient is then 0, where a trainer expects to find one.
        gain, shift = self.norms[0][0], self.norms[0][1] + 0 * bias
        scale = gain * (squares.sum(1, keepdim=True) / counts + _EPSILON).rsqrt()
        return torch.cat([exact * scale, shift - mean @ exact * scale], 1).float()

    def _activate(self, index: int, values: Tensor) -> Tensor:
        if not self.group_norm:
            gain, shift = self.norms[index]
            if values.is_cpu and values.requires_grad:
                # PyTorch's CPU kernel sums their gradients in the input's format, where bf16 loses most.
                values, gain, shift = values.float(), gain.float(), shift.float()
            values = functional.layer_norm(values, values.shape[-1:], gain, shift, _EPSILON)
        return functional.gelu(values.to(self.device.dtype))

    def _layers(self, waves: Tensor, first: Tensor) -> Tensor:
        """After the first layer, the rows of `waves` are taken for one long clip."""
        windows = functional.pad(waves.unfold(1, *self.shapes[0]), (0, 1), value=1.0)
        values = self._activate(0, (windows @ first).flatten(0, 1))
        for index in range(1, len(self.shapes)):
            values = convolve(values, self.matrices[index], *self.shapes[index])
            values = self._activate(
                index, values if (bias := self.biases[index]) is None else values.add_(bias)
            )
        return values

    def _in_stretches(self, wave: Tensor) -> Tensor:
        first = self._first_layer(wave[None], [len(wave)])
        on_cpu = _FRAMES_IN_TRAINING if first.requires_grad else _FRAMES_ON_CPU
        step = (on_cpu if wave.is_cpu else _FRAMES_ON_GPU) * self.hop
        starts = range(0, self.frames(len(wave)) * self.hop, step)
        stretches = (wave[None, start : start + step + self.field - self.hop] for start in starts)
        return torch.cat([self._layers(stretch, first) for stretch in stretches])

    def _together(self, waves: Tensor, lengths: list[int]) -> Tensor:
        # Each row is filled out to whole hops. The frames that span two rows are then left out.
        (kernel, stride), hops = self.shapes[0], math.ceil(waves.shape[1] / self.hop)
        filled = functional.pad(waves, (0, hops * self.hop + kernel - stride - waves.shape[1]))
        inside = torch.arange(hops) < torch.tensor([self.frames(length) for length in lengths])[:, None]
        rows = send(inside.flatten().nonzero()[:, 0], waves.device)
        return self._layers(filled, self._first_layer(waves, lengths)).index_select(0, rows)

    def packed(self, waves: Tensor, lengths: list[int]) -> Tensor:
        """The frames of a padded batch of clips, end to end. The clips are not normalised here."""
        with autocast(waves.device, torch.float32):
            if not waves.is_cpu:
                return self._together(waves, lengths)
            clips = (wave[:length] for wave, length in zip(waves, lengths, strict=True))
            return torch.cat([self._in_stretches(clip) for clip in clips])

    @torch.no_grad()
    def __call__(self, samples: Samples) -> Tensor:
        """Frames by channels. A clip shorter than the receptive field is filled out to one frame."""
        with autocast(self.device.where, torch.float32):
            wave = torch.from_numpy(samples).to(self.device.where)
            if self.normalise and len(wave):
                wave = (wave - wave.mean()) / (wave.var(correction=0) + 1e-7).sqrt()
            return self._in_stretches(functional.pad(wave, (0, max(self.field - len(wave), 0))))
