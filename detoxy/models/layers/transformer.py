"""The transformer of wav2vec 2.0, HuBERT and WavLM, on clips laid end to end with no padding.

Parameters have the names that transformers gives them, so that weights pass between the two unchanged.
"""

from collections import deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from detoxy.models.layers.attention import attend
from detoxy.models.layers.dropout import Dropout
from detoxy.models.layers.int8 import Int8Linear
from detoxy.models.layers.position import PositionalConvolution
from detoxy.models.layers.relative import attend_relative, bias_by_distance
from detoxy.models.precision import is_autocast

# A clip with more frames than this is trained on by recomputing each layer instead of storing it.
FRAMES_IN_MEMORY = 3000


@dataclass(frozen=True)
class Dropouts:
    # Of the first block's input, and of what each half of a block adds to it.
    hidden: float = 0.0
    attention: float = 0.0
    activation: float = 0.0


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, relative: bool, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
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
        """The heads' outputs, which have yet to pass through `out_proj`."""
        if self.all_three:
            projections = self.all_three(frames).chunk(3, dim=1)
        else:
            # Autocast would convert the frames three times.
            inputs = frames.bfloat16() if is_autocast(frames.device) else frames
            projections = (self.q_proj(inputs), self.k_proj(inputs), self.v_proj(inputs))
        query, key, value = (each.unflatten(1, (self.heads, -1)) for each in projections)
        if bias is None:
            return attend(query, key, value, lengths, self.dropout if self.training else 0.0).flatten(1)
        return attend_relative(query, key, value, self._gate(frames), bias, lengths).flatten(1)


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.intermediate_dense, self.output_dense = nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout = Dropout(dropout)

    def quantise(self, norm: nn.LayerNorm) -> None:
        first, second = self.intermediate_dense, self.output_dense
        self.add_module("intermediate_dense", Int8Linear(first.weight, first.bias, norm))
        self.add_module("output_dense", Int8Linear(second.weight, second.bias))

    def forward(self, frames: Tensor) -> Tensor:
        output: Tensor = self.output_dense(self.dropout(functional.gelu(self.intermediate_dense(frames))))
        return output


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any], dropouts: Dropouts) -> None:
        super().__init__()
        width, self.norm_first = config["hidden_size"], config["do_stable_layer_norm"]
        relative = config["model_type"] == "wavlm"
        self.attention = Attention(width, config["num_attention_heads"], relative, dropouts.attention)
        self.feed_forward = FeedForward(width, config["intermediate_size"], dropouts.activation)
        self.layer_norm, self.final_layer_norm = (
            nn.LayerNorm(width, config["layer_norm_eps"]) for _ in range(2)
        )
        self.dropout = Dropout(dropouts.hidden)

    def forward(self, frames: Tensor, lengths: list[int], bias: Tensor | None, rows: Tensor | None) -> Tensor:
        """With `rows`, only those frames go on after attention."""
        attended = self.attention(self.layer_norm(frames) if self.norm_first else frames, lengths, bias)
        if rows is not None:
            frames, attended = frames.index_select(0, rows), attended.index_select(0, rows)
        frames = self.dropout.add(frames, self.attention.out_proj(attended))
        if self.norm_first:
            return self.dropout.add(frames, self.feed_forward(self.final_layer_norm(frames)))
        frames = self.layer_norm(frames)
        return cast(Tensor, self.final_layer_norm(self.dropout.add(frames, self.feed_forward(frames))))


class ContextNetwork(nn.Module):
    """The positional convolution and the blocks."""

    def __init__(self, config: dict[str, Any], dropouts: Dropouts) -> None:
        super().__init__()
        width, self.norm_first = config["hidden_size"], config["do_stable_layer_norm"]
        self.blocks = [Layer(config, dropouts) for _ in range(config["num_hidden_layers"])]
        self.farthest: int | None = None
        if config["model_type"] == "wavlm":
            # The first layer holds the bias that all of them use.
            self.farthest = config["max_bucket_distance"]
            buckets = nn.Embedding(config["num_buckets"], config["num_attention_heads"])
            self.blocks[0].attention.add_module("rel_attn_embed", buckets)
        kernel, groups = config["num_conv_pos_embeddings"], config["num_conv_pos_embedding_groups"]
        self.pos_conv_embed = PositionalConvolution(width, kernel, groups)
        self.layer_norm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.layers = nn.ModuleList(self.blocks)
        self.dropout = Dropout(dropouts.hidden)

    def states(
        self, frames: Tensor, lengths: list[int], skipped: Container[int] = (), rows: Tensor | None = None
    ) -> Iterator[Tensor]:
        """The first block's input, and the output of each that is not `skipped`; of the last, its `rows`."""
        # The residual stream stays in fp32 under autocast.
        frames = frames.float()
        frames = frames + self.pos_conv_embed(frames, lengths)
        frames = self.dropout(frames if self.norm_first else self.layer_norm(frames))
        blocks = [block for index, block in enumerate(self.blocks) if index not in skipped]
        yield frames if blocks or rows is None else frames.index_select(0, rows)
        bias = None
        if self.farthest:
            buckets = cast(nn.Embedding, self.blocks[0].attention.rel_attn_embed)
            bias = bias_by_distance(buckets, self.farthest, max(lengths))
        recompute = torch.is_grad_enabled() and max(lengths) > FRAMES_IN_MEMORY
        for block in blocks:
            inputs = (frames, lengths, bias, rows if block is blocks[-1] else None)
            yield (frames := checkpoint(block, *inputs, use_reentrant=False) if recompute else block(*inputs))

    def read_out(self, state: Tensor) -> Tensor:
        return cast(Tensor, self.layer_norm(state)) if self.norm_first else state

    def forward(
        self, frames: Tensor, lengths: list[int], skipped: Container[int] = (), rows: Tensor | None = None
    ) -> Tensor:
        return self.read_out(deque(self.states(frames, lengths, skipped, rows), maxlen=1)[0])


class Transformer(nn.Module):
    """From the CNN's frames to those of the last layer that `config` has."""

    def __init__(self, config: dict[str, Any], dropout: float = 0.0) -> None:
        super().__init__()
        width, epsilon, channels = config["hidden_size"], config["layer_norm_eps"], config["conv_dim"][-1]
        norm = nn.LayerNorm(channels, epsilon) if config.get("feat_proj_layer_norm", True) else nn.Identity()
        self.feature_projection = nn.ModuleDict(
            {"layer_norm": norm, "projection": nn.Linear(channels, width)}
        )
        self.encoder = ContextNetwork(config, Dropouts(dropout))
        self.layers = self.encoder.blocks

    @torch.no_grad()
    def quantise(self) -> None:
        """Make the layers' matrix products int8. The model can then neither be trained nor saved."""
        before = self.encoder.layer_norm
        for layer in self.layers:
            layer.attention.quantise(layer.layer_norm if layer.norm_first else before)
            layer.feed_forward.quantise(layer.final_layer_norm if layer.norm_first else layer.layer_norm)
            before = layer.final_layer_norm

    def _project(self, clips: list[Tensor]) -> Tensor:
        frames = self.feature_projection["layer_norm"](torch.cat(clips).float())
        return cast(Tensor, self.feature_projection["projection"](frames))

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        lengths = [len(clip) for clip in clips]
        return list(self.encoder(self._project(clips), lengths).split(lengths))

    def layer_means(self, clips: list[Tensor]) -> Tensor:
        """Clips by layers by channels: the mean over time that a model cut off at each layer would give."""
        lengths = [len(clip) for clip in clips]
        states = self.encoder.states(self._project(clips), lengths)
        by_layer = (self.encoder.read_out(state).split(lengths) for state in states)
        return torch.stack([torch.stack([clip.float().mean(0) for clip in layer]) for layer in by_layer], 1)
