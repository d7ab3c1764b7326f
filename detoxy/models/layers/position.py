"""wav2vec 2.0's positional convolution, computed in the frequency domain.

Its kernel has 128 taps, so this takes a sixth of the arithmetic of a direct convolution. The Fourier
transforms are matrix products: a CPU does those as fast as FFTs, and a GPU needs no plan for each length.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxy.models.layers.transfer import send
from detoxy.models.precision import autocast


@cache
def _transforms(block: int, kernel: int, where: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Matrices to the spectrum of a block and of a kernel, and back to the outputs that do not wrap around.

    A spectrum has each frequency's real part and then its imaginary part.
    """
    with torch.inference_mode(False):
        forward = torch.view_as_real(torch.fft.rfft(torch.eye(block, dtype=torch.float64))).flatten(1).T
        parts = torch.eye(len(forward), dtype=torch.float64).unflatten(1, (-1, 2))
        back = torch.fft.irfft(torch.view_as_complex(parts), block).T
        matrices = (forward, forward[:, :kernel].flip(1), back[kernel - 1 :])
        of_block, of_kernel, to_outputs = (send(each.float().contiguous(), where) for each in matrices)
    return of_block, of_kernel, to_outputs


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

    def _spectrum(self, transform: Tensor) -> Tensor:
        """Groups and frequencies, by parts and outputs, by inputs."""
        fixed = not (self.training or torch.is_grad_enabled())
        if fixed and self._kept is not None:
            return self._kept
        direction = self.conv["weight_v"]
        # Weight normalisation scales each tap, which costs less in the transform than in the weights.
        scaled = transform * (self.conv["weight_g"][0] / (direction * direction).sum((0, 1)).sqrt())
        taps = direction.reshape(self.groups, -1, self.kernel).mT
        spectrum = _in_each_group(scaled, taps).view(-1, 2 * direction.shape[1], direction.shape[1])
        self._kept = spectrum if fixed else None
        return spectrum

    def _rows(self, lengths: list[int]) -> tuple[Tensor, Tensor]:
        """The frame at each place of each block, or -1 for zeros; and each frame's row among the outputs."""
        # Half a kernel of zeros between clips is all that either of them sees of the other.
        gap, frames = self.kernel // 2, torch.arange(sum(lengths))
        places = frames + gap * torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
        blocks = math.ceil((int(places[-1]) + 1) / self.hop)
        spaced = torch.full((blocks * self.hop + self.kernel - 1,), -1).index_copy_(0, places + gap, frames)
        return spaced.unfold(0, self.block, self.hop).T, places % self.hop * blocks + places // self.hop

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        of_block, of_kernel, to_outputs = _transforms(self.block, self.kernel, frames.device)
        sources, rows = self._rows(lengths)
        blocks, channels = sources.shape[1], frames.shape[1] // self.groups
        inputs = functional.pad(frames, (0, 0, 1, 0)).index_select(
            0, send(sources.flatten() + 1, frames.device)
        )
        inputs = inputs.view(-1, self.groups, channels).transpose(0, 1).reshape(self.groups, self.block, -1)
        with autocast(frames.device, torch.float32):
            spectra = _in_each_group(of_block, inputs).view(-1, 2 * blocks, channels)
            products = (spectra @ self._spectrum(of_kernel).mT).view(-1, 2, blocks, 2, channels)
            (real_real, real_imag), (imag_real, imag_imag) = (each.unbind(2) for each in products.unbind(1))
            spectra = torch.stack([real_real - imag_imag, real_imag + imag_real], 1)
            outputs = _in_each_group(to_outputs, spectra.view(self.groups, -1, blocks * channels))
        outputs = outputs.view(self.groups, -1, channels).transpose(0, 1).flatten(1)
        return functional.gelu(outputs.index_select(0, send(rows, frames.device)) + self.conv["bias"])


def _in_each_group(matrix: Tensor, groups: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(groups), -1, -1), groups)
