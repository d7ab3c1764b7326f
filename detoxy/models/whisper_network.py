"""Whisper's encoder and decoder, for inference at little cost.

Whisper takes every clip padded with silence to 30 seconds, which for an utterance is most of the work.
Without that silence it repeats itself: half of the decoder's attention rests there. But frames of silence
differ only by position, so a few of them can each stand for a run of its neighbours.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.models.device import Device
from detoxy.models.frozen import FrozenWeights
from detoxy.models.layers.int8 import NARROWEST
from detoxy.models.precision import autocast

_FFT, _HOP = 400, 160
# Samples in a frame of the encoder's output.
FRAME = 2 * _HOP
# In frames: the silence that is kept whole after a clip, and the stand-ins for the rest.
_MARGIN, _STAND_INS = 8, 64
# Only models that were measured to bear it. whisper-tiny does not: it then drops a last word now and again.
_ABRIDGED = ("openai/whisper-base.en",)
# Lengths are multiples of this, because oneDNN makes a kernel for each shape.
_STEP = 8

# Keys and values, each of shape (batch, head, time, channel).
Memory = tuple[Tensor, Tensor]
# The same for a clip's frames, and the logarithm of the number of frames that each stands for.
Encoded = tuple[Tensor, Tensor, Tensor]


def mel_filters(bins: int, fft: int = _FFT) -> Tensor:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mel."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, bins + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(fft, 1 / SAMPLE_RATE)
    triples = np.lib.stride_tricks.sliding_window_view(corners, 3)
    filters = [np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in triples]
    return torch.from_numpy(np.stack(filters)).float()


def log_mel(samples: Samples, frames: int, filters: Tensor) -> Tensor:
    """The input for `frames` frames of the encoder. Silence makes up the length."""
    padded = functional.pad(torch.tensor(samples), (0, frames * FRAME - len(samples)))
    spectrum = torch.stft(padded, _FFT, _HOP, window=torch.hann_window(_FFT), return_complex=True)[:, :-1]
    levels = (filters @ (spectrum.real.square() + spectrum.imag.square())).clamp_min(1e-10).log10()
    return (levels.clamp_min(levels.max() - 8) + 4) / 4


def abridged(kept: int, window: int) -> tuple[Tensor, Tensor]:
    """The positions that stand for a window, and how many frames each stands for.

    The first `kept` stand for themselves. The runs of the others grow with the distance from the speech.
    """
    steps = torch.arange(_STAND_INS + 1)
    edges = torch.cat(
        [torch.arange(kept), kept + steps + (window - kept - _STAND_INS) * steps**2 // _STAND_INS**2]
    )
    return (edges[:-1] + edges[1:]) // 2, edges.diff().float()


class _Layer:
    """What the encoder's layers and the decoder's share. States are rows: frames, or clips of a batch."""

    def __init__(self, weights: FrozenWeights, name: str, heads: int) -> None:
        self.heads = heads
        norm, last_norm = (weights.norm(f"{name}.{each}_layer_norm") for each in ("self_attn", "final"))
        self.all_three = weights.linear(*(f"{name}.self_attn.{each}_proj" for each in "qkv"), norm=norm)
        self.out = weights.linear(f"{name}.self_attn.out_proj")
        self.widen = weights.linear(f"{name}.fc1", norm=last_norm, gelu=True)
        self.narrow = weights.linear(f"{name}.fc2")

    def split(self, rows: Tensor, parts: int) -> tuple[Tensor, ...]:
        """Each part with the shape (row, head, channel)."""
        return torch.unbind(rows.unflatten(1, (parts, self.heads, -1)), 1)

    def feed_forward(self, states: Tensor) -> Tensor:
        return states + self.narrow(self.widen(states))


class _EncoderLayer(_Layer):
    def __call__(self, frames: Tensor, emphasis: Tensor) -> Tensor:
        parts = self.split(self.all_three(frames), 3)
        query, key, value = (each.transpose(0, 1)[None] for each in parts)
        attended = functional.scaled_dot_product_attention(query, key, value, emphasis)
        return self.feed_forward(frames + self.out(attended[0].transpose(0, 1).flatten(1)))


class _DecoderLayer(_Layer):
    def __init__(self, weights: FrozenWeights, name: str, heads: int, encoder_norm: nn.LayerNorm) -> None:
        super().__init__(weights, name, heads)
        cross_norm = weights.norm(f"{name}.encoder_attn_layer_norm")
        self.cross_query = weights.linear(f"{name}.encoder_attn.q_proj", norm=cross_norm)
        self.cross_both = weights.linear(
            *(f"{name}.encoder_attn.{each}_proj" for each in "kv"), norm=encoder_norm
        )
        self.cross_out = weights.linear(f"{name}.encoder_attn.out_proj")

    def remember(self, frames: Tensor) -> Memory:
        key, value = (
            each.transpose(0, 1)[None].contiguous() for each in self.split(self.cross_both(frames), 2)
        )
        return key, value

    def __call__(
        self, states: Tensor, past: Memory | None, clips: list[Encoded]
    ) -> tuple[Tensor, Memory, Tensor]:
        """The new states and past, and the queries that were put to the clips' frames."""
        query, key, value = (each[:, :, None] for each in self.split(self.all_three(states), 3))
        if past:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        states = states + self.out(functional.scaled_dot_product_attention(query, key, value).flatten(1))
        queries = self.split(self.cross_query(states), 1)[0]
        # Clip by clip, so that none is padded to the length of another.
        attended = [
            functional.scaled_dot_product_attention(each, *clip)
            for each, clip in zip(queries[:, None, :, None], clips, strict=True)
        ]
        return (
            self.feed_forward(states + self.cross_out(torch.cat(attended).flatten(1))),
            (key, value),
            queries,
        )


class _Front:
    """What comes before the encoder's layers."""

    def __init__(self, weights: FrozenWeights, config: dict[str, Any], device: Device) -> None:
        # Both shortcuts change a word now and then, so one option turns off both.
        self.abridge = not device.exact and config.get("_name_or_path") in _ABRIDGED
        # Of the products, the keys and the values. The states that layers add to stay in fp32.
        self.dtype = weights.dtype
        self.filters = mel_filters(config["num_mel_bins"])
        self.convolutions = [
            (weights[f"encoder.conv{number}.weight"], weights[f"encoder.conv{number}.bias"])
            for number in (1, 2)
        ]
        self.frame_positions = weights["encoder.embed_positions.weight"]

    def _kept(self, samples: int, abridge: bool) -> int | None:
        """The frames that stand for themselves, or None if all do."""
        kept = (samples // FRAME + _MARGIN + _STEP - 1) // _STEP * _STEP
        return kept if abridge and kept + 2 * _STAND_INS <= len(self.frame_positions) else None

    def _embed(self, samples: Samples, abridge: bool = False) -> tuple[Tensor, Tensor]:
        """The first layer's input, and the logarithm of the number of frames that each row stands for."""
        window, where = len(self.frame_positions), self.frame_positions.device
        if (kept := self._kept(len(samples), abridge or self.abridge)) is None:
            frames, positions, counts = window, torch.arange(window), torch.ones(window)
            sources = positions
        else:
            # The convolutions give the same for all frames of silence, but the last one sees their padding.
            frames, (positions, counts) = kept + 2, abridged(kept, window)
            sources = positions.clamp_max(kept)
        states = log_mel(samples, frames, self.filters).to(where)
        for stride, (weight, bias) in enumerate(self.convolutions, 1):
            states = functional.gelu(functional.conv1d(states, weight, bias, stride, padding=1))
        states = states.T[sources.to(where)] + self.frame_positions[positions.to(where)]
        return states, counts.log().to(where, self.dtype)[None, None, None]


def _precision(
    weights: FrozenWeights, config: dict[str, Any], device: Device
) -> AbstractContextManager[None]:
    in_int8 = device.int8 and config["d_model"] >= NARROWEST
    return weights.in_int8([Path(__file__)]) if in_int8 else nullcontext()


def _encoder_layers(weights: FrozenWeights, config: dict[str, Any], depth: int) -> list[_EncoderLayer]:
    return [
        _EncoderLayer(weights, f"encoder.layers.{number}", config["encoder_attention_heads"])
        for number in range(depth)
    ]


class WhisperLayers(_Front):
    """The first `depth` layers of the encoder, and no decoder."""

    def __init__(self, folder: Path, config: dict[str, Any], device: Device, depth: int) -> None:
        super().__init__(weights := FrozenWeights(folder, device, "model."), config, device)
        self.norm = weights.norm("encoder.layer_norm")
        with _precision(weights, config, device):
            self.encoder = _encoder_layers(weights, config, depth)

    def _frames(self, samples: Samples, layers: Collection[int]) -> Iterator[tuple[int, Tensor]]:
        states, emphasis = self._embed(samples)
        for number, layer in enumerate(self.encoder[: max(layers)], 1):
            states = layer(states, emphasis)
            if number in layers:
                yield number, self.norm(states[: max(math.ceil(len(samples) / FRAME), 1)])

    @torch.no_grad()
    def __call__(self, clips: Sequence[Samples], layers: Collection[int]) -> list[dict[int, Tensor]]:
        """For each clip, its own frames of those layers, through the encoder's final layer norm."""
        with autocast(self.frame_positions.device, torch.float32):
            return [dict(self._frames(clip, layers)) for clip in clips]


class Network(_Front):
    def __init__(self, folder: Path, config: dict[str, Any], device: Device) -> None:
        super().__init__(weights := FrozenWeights(folder, device, "model."), config, device)
        self.embeddings = weights["decoder.embed_tokens.weight"]
        self.token_positions = weights["decoder.embed_positions.weight"]
        encoder_norm, self.decoder_norm = (
            weights.norm(f"{each}.layer_norm") for each in ("encoder", "decoder")
        )
        outputs = "proj_out" if "proj_out.weight" in weights.stored else "decoder.embed_tokens"
        self.outputs = weights.weight(outputs)
        with _precision(weights, config, device):
            self.encoder = _encoder_layers(weights, config, config["encoder_layers"])
            self.decoder = [
                _DecoderLayer(
                    weights, f"decoder.layers.{number}", config["decoder_attention_heads"], encoder_norm
                )
                for number in range(config["decoder_layers"])
            ]
            self.vocabulary = weights.linear(outputs, norm=self.decoder_norm)

    def some_logits(self, states: Tensor, tokens: list[int]) -> Tensor:
        """Those columns of `vocabulary`, for far less work."""
        logits: Tensor = self.decoder_norm(states) @ self.outputs[tokens].T
        return logits

    def size(self, samples: int) -> int:
        """The bytes of what `encode` gives."""
        window, width = self.frame_positions.shape
        frames = window if (kept := self._kept(samples, self.abridge)) is None else kept + _STAND_INS
        return 2 * len(self.decoder) * frames * width * self.dtype.itemsize

    def encode(self, samples: Samples, abridge: bool = False) -> list[Encoded]:
        """What each layer of the decoder attends to, for a clip no longer than the window."""
        states, emphasis = self._embed(samples, abridge)
        for layer in self.encoder:
            states = layer(states, emphasis)
        return [(*layer.remember(states), emphasis) for layer in self.decoder]

    def step(
        self, tokens: Tensor, past: list[Memory], clips: list[list[Encoded]]
    ) -> tuple[Tensor, list[Memory], Tensor]:
        """Each clip's state after one more token, the `past` of the next step, and the queries of `align`.

        The first step has no past.
        """
        states = self.embeddings[tokens] + self.token_positions[past[0][0].shape[2] if past else 0]
        present, queries = [], []
        for number, layer in enumerate(self.decoder):
            encoded = [clip[number] for clip in clips]
            states, memory, asked = layer(states, past[number] if past else None, encoded)
            present.append(memory)
            queries.append(asked)
        return states, present, torch.stack(queries, 1)


def align(queries: Tensor, clip: list[Encoded], heads: list[tuple[int, int]], frames: int) -> Tensor:
    """How much each token attended to each of a clip's first frames: the median of (layer, head) pairs.

    `queries` has the shape (token, layer, head, channel).
    """
    asked = torch.stack([queries[:, layer, head] for layer, head in heads])
    keys = torch.stack([clip[layer][0][0, head, :frames] for layer, head in heads])
    attention: Tensor = (asked @ keys.mT / keys.shape[2] ** 0.5).float().softmax(2)
    # Some heads rest on a few frames whatever the token, and the others outvote them.
    return attention.median(0).values
