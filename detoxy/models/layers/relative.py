"""WavLM's attention, whose logits have a bias for the distance between frames, gated by the query's frame."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

# The bias is a full matrix, so a long clip's queries take turns.
_QUERIES_AT_ONCE = 512


def bias_by_distance(embedding: nn.Embedding, farthest: int, frames: int) -> Tensor:
    """Heads, by the key's place less the query's, from 1 - `frames` to `frames` - 1.

    Each direction has half of the buckets: one for each short distance, then logarithmic up to `farthest`.
    """
    offsets = torch.arange(1 - frames, frames, device=embedding.weight.device)
    half, exact, distance = embedding.num_embeddings // 2, embedding.num_embeddings // 4, offsets.abs()
    beyond = (distance.clamp_min(exact) / exact).log() / math.log(farthest / exact) * (half - exact)
    buckets = torch.where(distance < exact, distance, (exact + beyond).long().clamp_max(half - 1))
    return embedding.weight[buckets + half * (offsets > 0)].T


def _attend(query: Tensor, gate: Tensor, key: Tensor, value: Tensor, bias: Tensor, first: int) -> Tensor:
    places = torch.arange(key.shape[1], device=key.device)
    offsets = places - places[first : first + query.shape[1], None] + bias.shape[1] // 2
    mask = (gate * bias[:, offsets]).to(query.dtype)
    return functional.scaled_dot_product_attention(query, key, value, mask).transpose(0, 1)


def attend_relative(
    query: Tensor, key: Tensor, value: Tensor, gate: Tensor, bias: Tensor, lengths: list[int]
) -> Tensor:
    """Attention within each clip. All but `bias` are frames by heads by channels."""
    outputs = []
    clips = (each.transpose(0, 1).split(lengths, dim=1) for each in (query, gate, key, value))
    for queries, gates, keys, values in zip(*clips, strict=True):
        recompute = torch.is_grad_enabled() and queries.shape[1] > _QUERIES_AT_ONCE
        for first in range(0, queries.shape[1], _QUERIES_AT_ONCE):
            turn = slice(first, first + _QUERIES_AT_ONCE)
            inputs = (queries[:, turn], gates[:, turn], keys, values, bias, first)
            outputs.append(
                checkpoint(_attend, *inputs, use_reentrant=False) if recompute else _attend(*inputs)
            )
    return torch.cat(outputs)
