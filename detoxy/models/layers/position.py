"""wav2vec 2.0's positional convolution, computed in the frequency domain.

Its kernel has 128 taps, so this takes a small fraction of the arithmetic of a direct convolution.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxy.models.precision import autocast


class PositionalConvolution(nn.Module):
    """A grouped convolution under weight normalisation, on clips laid end to end."""

    def __init__(self, width: int, kernel: int, groups: int) -> None:
        super().__init__()
        self.kernel, self.groups = kernel, groups
        # The length of a transform, and the outputs of one that do not wrap around.
        self.block = kernel * 3 // 2
        self.hop = self.block - kernel + 1
        shapes = {"weight_g": (1, 1, kernel), "weight_v": (width, width // groups, kernel), "bias": (width,)}
        self.conv = nn.ParameterDict(
            {name: nn.Parameter(torch.empty(shape)) for name, shape in shapes.items()}
        )
        self._kept: Tensor | None = None

    def train(self, mode: bool = True) -> "PositionalConvolution":
        """The spectrum is kept from one call of `eval` to the next change of mode."""
        self._kept = None
        return super().train(mode)

    def _spectrum(self) -> Tensor:
        """Frequencies and groups, by outputs, by inputs."""
        fixed = not (self.training or torch.is_grad_enabled())
        if fixed and self._kept is not None:
            return self._kept
        direction = self.conv["weight_v"]
        weight = direction * (self.conv["weight_g"] / direction.square().sum((0, 1), keepdim=True).sqrt())
        spectrum: Tensor = torch.fft.rfft(weight.flip(2), self.block).flatten(0, 1).T.contiguous()
        spectrum = spectrum.view(-1, direction.shape[1], direction.shape[1])
        self._kept = spectrum if fixed else None
        return spectrum

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        # Half a kernel of zeros between clips is all that either of them sees of the other.
        gap, width = self.kernel // 2, frames.shape[1]
        spaced = torch.cat([functional.pad(clip, (0, 0, gap, 0)) for clip in frames.split(lengths)])
        blocks = math.ceil((len(spaced) - gap) / self.hop)
        padded = functional.pad(spaced, (0, 0, 0, blocks * self.hop + self.kernel - 1 - len(spaced)))
        inputs = torch.fft.rfft(padded.unfold(0, self.block, self.hop)).permute(2, 1, 0)
        with autocast(frames.device, torch.float32):
            products = self._spectrum() @ inputs.reshape(-1, width // self.groups, blocks)
        outputs = torch.fft.irfft(products.view(-1, width, blocks).permute(2, 1, 0), self.block)
        outputs = outputs[..., self.kernel - 1 :].transpose(1, 2).flatten(0, 1)
        outputs = functional.pad(outputs[: len(spaced) - gap], (0, 0, 0, gap))
        clips = outputs.split([size for length in lengths for size in (length, gap)])[::2]
        return functional.gelu(torch.cat(clips) + self.conv["bias"])
