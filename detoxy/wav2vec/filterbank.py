"""Starting weights with which a three-layer CNN computes a log-mel filter bank.

From random weights, the CNN needs thousands of updates before its output stops following the phase of
the waveform, and until then there is nothing to predict. A toy model does not have that long.
"""

import math
from typing import Any

import torch

from detoxy.audio import SAMPLE_RATE
from detoxy.errors import UserError
from detoxy.wav2vec.architecture import convolutions

_PHASES = 4
_LOWEST_HZ, _HIGHEST_HZ = 150, 7000
# GELU is a plain rectifier for values this many times larger.
_SHARPNESS = 100.0
# A broken line stands for the logarithm. It bends at these multiples of a band's level over the clip.
_KNEES = (0.03, 0.15, 0.75, 3.75)


def _bands(model: Any) -> int:
    layers = convolutions(model, "fairseq.model")
    bands = layers[-1][0] // 2
    widths = [width for width, _, _ in layers]
    if widths != [_PHASES * bands, len(_KNEES) * bands, 2 * bands] or layers[-1][1] != 1:
        raise UserError(
            "filterbank needs conv_feature_layers of three layers that are 4, 4 and 2 times as wide as there "
            "are bands, the last with a kernel of 1; or set filterbank to false"
        )
    if model["extractor_mode"] != "default" or not model["conv_bias"]:
        raise UserError("filterbank needs extractor_mode: default and conv_bias: true; or set it to false")
    return bands


def _filters(bands: int, taps: int) -> torch.Tensor:
    """For each band, a windowed wave in four phases, whose rectified sum hardly depends on the phase."""
    mels = torch.linspace(math.log1p(_LOWEST_HZ / 700), math.log1p(_HIGHEST_HZ / 700), bands)[:, None]
    centre = 700 * mels.expm1()
    spacing = (700 + centre) * (mels[-1] - mels[0]) / max(bands - 1, 1)
    seconds = (torch.arange(taps) - (taps - 1) / 2) / SAMPLE_RATE
    window = torch.exp(-0.5 * (math.pi * spacing * seconds) ** 2) * torch.hamming_window(taps, periodic=False)
    window /= window.sum(1, keepdim=True)
    phases = torch.arange(_PHASES)[:, None] * 2 * math.pi / _PHASES
    return (window[:, None] * torch.cos((2 * math.pi * centre * seconds)[:, None] + phases)).view(-1, 1, taps)


@torch.no_grad()
def start_as_filterbank(model: Any, task: Any) -> None:
    """Set the CNN of a fairseq pre-training model."""
    bands = _bands(model.cfg)
    (filters, _, norm, _), (hinges, *_), (logarithm, *_) = model.feature_extractor.conv_layers
    each_band, knees = torch.eye(bands), torch.tensor(_KNEES)

    filters.weight.copy_(_filters(bands, filters.kernel_size[0]))
    filters.bias.zero_()
    norm.weight.fill_(_SHARPNESS)

    # How far a band's mean level over the frame lies below each knee, as a share of that knee.
    mean = torch.ones(_PHASES) / (_PHASES * hinges.kernel_size[0])
    hinges.weight.copy_(torch.kron(each_band, -torch.outer(1 / knees, mean))[..., None])
    hinges.bias.fill_(_SHARPNESS)

    # Their sum falls as the logarithm rises. Each band comes with both signs, since the layer norm
    # that follows would otherwise take out the frame's loudness.
    signs = torch.tensor([[-1.0], [1.0]]).expand(2, len(knees))
    logarithm.weight.copy_(torch.kron(each_band, signs / _SHARPNESS)[..., None])
    logarithm.bias.copy_(torch.tensor([len(knees) + 1.0, 1.0]).repeat(bands))
