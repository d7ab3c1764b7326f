"""The transformer of wav2vec 2.0, HuBERT and WavLM, on clips laid end to end with no padding.

Parameters have the names that transformers gives them, so that weights pass between the two unchanged.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from detoxy.models.layers.dropout import Dropout
from detoxy.models.layers.int8 import Int8Linear
from detoxy.models.layers.position import PositionalConvolution
from detoxy.models.layers.relative import attend_relative, bias_by_distance
from detoxy.models.precision import autocast

# A clip with more frames than this is trained on by recomputing each layer instead of storing it.
FRAMES_IN_MEMORY = 3000


def attend_apart(query: Tensor, key: Tensor, value: Tensor, lengths: list[int]) -> Tensor:
    """Attention within each clip. Tensors are frames by heads by channels."""
    # At an utterance's length, a CPU's backward pass is slower in bf16 than in fp32.
    parts = (each.float().transpose(0, 1)[None].split(lengths, dim=2) for each in (query, key, value))
    with autocast(query.device, torch.float32):
        clips = [functional.scaled_dot_product_attention(*clip) for clip in zip(*parts, strict=True)]
    return torch.cat([clip[0].transpose(0, 1) for clip in clips])


def attend_padded(query: Tensor, key: Tensor, value: Tensor, lengths: list[int]) -> Tensor:
    """The same in one masked call, which suits a GPU."""
    padded = [
        pad_sequence(list(each.split(lengths)), batch_first=True).transpose(1, 2)
        for each in (query, key, value)
    ]
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(query.device, non_blocking=True)
    output = functional.scaled_dot_product_attention(padded[0], padded[1], padded[2], mask[:, None, None])
    return torch.cat([clip[:length] for clip, length in zip(output.transpose(1, 2), lengths, strict=True)])


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, relative: bool) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))
        self.all_three: nn.Module | None = None
        if relative:
            self.gru_rel_pos_linear = nn.Linear(width // heads, 8)
            self.gru_rel_pos_const = nn.Parameter(torch.ones(1, heads, 1, 1))

    def quantise(self, norm: nn.LayerNorm) -> None:
        parts = (self.q_proj, self.k_proj, self.v_proj)
        weight, bias = torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        self.all_three = Int8Linear(weight, bias, norm)
        self.add_module("out_proj", Int8Linear(self.out_proj.weight, self.out_proj.bias))

    def _gate(self, frames: Tensor) -> Tensor:
        sums: Tensor = (
            self.gru_rel_pos_linear(frames.unflatten(1, (self.heads, -1))).unflatten(2, (2, 4)).sum(3)
        )
        outer, inner = sums.float().sigmoid().chunk(2, dim=2)
        return outer * (inner * self.gru_rel_pos_const.view(-1, 1) - 1) + 2

    def forward(self, frames: Tensor, lengths: list[int], bias: Tensor | None) -> Tensor:
        if self.all_three:
            projections = self.all_three(frames).chunk(3, dim=1)
        else:
            projections = (self.q_proj(frames), self.k_proj(frames), self.v_proj(frames))
        query, key, value = (each.unflatten(1, (self.heads, -1)) for each in projections)
        if bias is None:
            attended = (attend_apart if frames.is_cpu else attend_padded)(query, key, value, lengths)
        else:
            attended = attend_relative(query, key, value, self._gate(frames), bias, lengths)
        output: Tensor = self.out_proj(attended.flatten(1))
        return output


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.intermediate_dense, self.output_dense = nn.Linear(width, inner), nn.Linear(inner, width)

    def quantise(self, norm: nn.LayerNorm) -> None:
        first, second = self.intermediate_dense, self.output_dense
        self.add_module("intermediate_dense", Int8Linear(first.weight, first.bias, norm))
        self.add_module("output_dense", Int8Linear(second.weight, second.bias))

    def forward(self, frames: Tensor) -> Tensor:
        output: Tensor = self.output_dense(functional.gelu(self.intermediate_dense(frames)))
        return output


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any], dropout: float) -> None:
        super().__init__()
        width, self.norm_first = config["hidden_size"], config["do_stable_layer_norm"]
        self.attention = Attention(width, config["num_attention_heads"], config["model_type"] == "wavlm")
        self.feed_forward = FeedForward(width, config["intermediate_size"])
        self.layer_norm, self.final_layer_norm = (
            nn.LayerNorm(width, config["layer_norm_eps"]) for _ in range(2)
        )
        self.dropout = Dropout(dropout)

    def forward(self, frames: Tensor, lengths: list[int], bias: Tensor | None) -> Tensor:
        if self.norm_first:
            frames = frames + self.dropout(self.attention(self.layer_norm(frames), lengths, bias))
            return cast(Tensor, frames + self.dropout(self.feed_forward(self.final_layer_norm(frames))))
        frames = self.layer_norm(frames + self.dropout(self.attention(frames, lengths, bias)))
        return cast(Tensor, self.final_layer_norm(frames + self.dropout(self.feed_forward(frames))))


class Transformer(nn.Module):
    """From the CNN's frames to those of the last layer that `config` has."""

    def __init__(self, config: dict[str, Any], dropout: float = 0.0) -> None:
        super().__init__()
        width, epsilon, channels = config["hidden_size"], config["layer_norm_eps"], config["conv_dim"][-1]
        self.norm_first = config["do_stable_layer_norm"]
        norm = nn.LayerNorm(channels, epsilon) if config.get("feat_proj_layer_norm", True) else nn.Identity()
        self.feature_projection = nn.ModuleDict(
            {"layer_norm": norm, "projection": nn.Linear(channels, width)}
        )
        self.layers = [Layer(config, dropout) for _ in range(config["num_hidden_layers"])]
        self.farthest: int | None = None
        if config["model_type"] == "wavlm":
            # The first layer holds the bias that all of them use.
            self.farthest = config["max_bucket_distance"]
            buckets = nn.Embedding(config["num_buckets"], config["num_attention_heads"])
            self.layers[0].attention.add_module("rel_attn_embed", buckets)
        kernel, groups = config["num_conv_pos_embeddings"], config["num_conv_pos_embedding_groups"]
        self.encoder = nn.ModuleDict(
            {
                "pos_conv_embed": PositionalConvolution(width, kernel, groups),
                "layer_norm": nn.LayerNorm(width, epsilon),
                "layers": nn.ModuleList(self.layers),
            }
        )
        self.dropout = Dropout(dropout)

    @torch.no_grad()
    def quantise(self) -> None:
        """Make the layers' matrix products int8. The model can then neither be trained nor saved."""
        before = cast(nn.LayerNorm, self.encoder["layer_norm"])
        for layer in self.layers:
            layer.attention.quantise(layer.layer_norm if self.norm_first else before)
            layer.feed_forward.quantise(layer.final_layer_norm if self.norm_first else layer.layer_norm)
            before = layer.final_layer_norm

    def _states(self, clips: list[Tensor], lengths: list[int]) -> Iterator[Tensor]:
        """The input of the first block, and the output of each."""
        frames = self.feature_projection["layer_norm"](torch.cat(clips).float())
        # The residual stream stays in fp32 under autocast.
        frames = self.feature_projection["projection"](frames).float()
        frames = frames + self.encoder["pos_conv_embed"](frames, lengths)
        frames = self.dropout(frames if self.norm_first else self.encoder["layer_norm"](frames))
        yield frames
        bias = None
        if self.farthest:
            buckets = cast(nn.Embedding, self.layers[0].attention.rel_attn_embed)
            bias = bias_by_distance(buckets, self.farthest, max(lengths))
        recompute = torch.is_grad_enabled() and max(lengths) > FRAMES_IN_MEMORY
        for layer in self.layers:
            inputs = (frames, lengths, bias)
            yield (frames := checkpoint(layer, *inputs, use_reentrant=False) if recompute else layer(*inputs))

    def _read_out(self, frames: Tensor, lengths: list[int]) -> list[Tensor]:
        return list((self.encoder["layer_norm"](frames) if self.norm_first else frames).split(lengths))

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        lengths = [len(clip) for clip in clips]
        return self._read_out(deque(self._states(clips, lengths), maxlen=1)[0], lengths)

    def layer_means(self, clips: list[Tensor]) -> Tensor:
        """Clips by layers by channels: the mean over time that a model cut off at each layer would give."""
        lengths = [len(clip) for clip in clips]
        by_layer = (self._read_out(frames, lengths) for frames in self._states(clips, lengths))
        return torch.stack([torch.stack([clip.float().mean(0) for clip in layer]) for layer in by_layer], 1)
