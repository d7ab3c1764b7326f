"""wav2vec 2.0's convolutional front end, which is never trained here.

It runs on one clip at a time, so no statistic ever includes padding, and as matrix products over
short stretches of the clip, so its large first layers stay in the processor's cache.
"""

import hashlib
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from detoxy.audio import Samples
from detoxy.models.device import Device
from detoxy.models.precision import autocast

_EPSILON = 1e-5
_FRAMES_ON_CPU, _FRAMES_ON_GPU = 32, 2048


class Cnn:
    def __init__(
        self, config: dict[str, Any], weights: dict[str, Tensor], normalise: bool, device: Device
    ) -> None:
        """`weights` are those under `feature_extractor.` in a transformers checkpoint."""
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
        self.biases: list[Tensor] = []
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
            self.biases.append(layer.get("conv.bias", matrix.new_zeros(matrix.shape[1])).to(dtype))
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

    def _first_layer(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer's matrix and bias, with the group norm over this clip folded in.

        The layer is linear, so the mean and variance of its outputs follow from those of its few inputs.
        """
        matrix = self.matrices[0]
        if not self.group_norm:
            return matrix, self.biases[0]
        exact, inputs = matrix.double(), windows.double()
        mean = inputs.mean(0)
        inputs -= mean
        variance = ((inputs.T @ inputs / len(inputs)) @ exact * exact).sum(0)
        gain, shift = self.norms[0]
        scale = gain * (variance + _EPSILON).rsqrt()
        return (exact * scale).float(), (shift - mean @ exact * scale).float()

    def _activate(self, index: int, values: Tensor) -> Tensor:
        if not self.group_norm:
            values = functional.layer_norm(values, values.shape[-1:], *self.norms[index], _EPSILON)
        return functional.gelu(values.to(self.device.dtype))

    def _convolve(self, index: int, values: Tensor) -> Tensor:
        (kernel, stride), matrix, width = self.shapes[index], self.matrices[index], values.shape[1]
        frames = (len(values) - kernel) // stride + 1
        # Windows overlap, which BLAS cannot read in place; `stride` taps at a time do not.
        output = self.biases[index]
        for tap in range(0, kernel, stride):
            taps = min(stride, kernel - tap)
            windows = values[tap:].as_strided((frames, taps * width), (stride * width, 1))
            part = matrix[tap * width : (tap + taps) * width]
            output = output.addmm_(windows, part) if tap else torch.addmm(output, windows, part)
        return output

    @torch.no_grad()
    def __call__(self, samples: Samples) -> Tensor:
        """Frames by channels. A clip shorter than the receptive field is filled out to one frame."""
        with autocast(self.device.where, torch.float32):
            wave = torch.from_numpy(samples).to(self.device.where)
            if self.normalise and len(wave):
                wave = (wave - wave.mean()) / (wave.var(correction=0) + 1e-7).sqrt()
            wave = functional.pad(wave, (0, max(self.field - len(wave), 0)))
            matrix, bias = self._first_layer(wave.unfold(0, *self.shapes[0]))
            step = (_FRAMES_ON_CPU if wave.is_cpu else _FRAMES_ON_GPU) * self.hop
            stretches = []
            for start in range(0, self.frames(len(wave)) * self.hop, step):
                windows = wave[start : start + step + self.field - self.hop].unfold(0, *self.shapes[0])
                values = self._activate(0, torch.addmm(bias, windows.contiguous(), matrix))
                for index in range(1, len(self.shapes)):
                    values = self._activate(index, self._convolve(index, values))
                stretches.append(values)
            return torch.cat(stretches)
