"""Attention within each of several clips that lie end to end. Tensors are frames by heads by channels."""

import math
from functools import lru_cache
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from detoxy.models.layers.dropout import draw_many
from detoxy.models.layers.transfer import send
from detoxy.models.precision import autocast, is_autocast

# Up to this many frames, a CPU keeps a clip's bf16 attention weights for the backward pass.
_FRAMES_KEPT = 800
# oneDNN compiles a bf16 kernel for each shape, so lengths are rounded up to a multiple of this.
_ROUND_TO = 16
_WIDEST_FLASH_HEAD = 128


def _by_products(query: Tensor, key: Tensor, value: Tensor, dropout: float) -> Tensor:
    """PyTorch's fused CPU kernel has no dropout, and its backward pass is slower in bf16 than in fp32."""
    frames, extra = len(query), 0
    if query.dtype == torch.bfloat16:
        # What all keys share changes no weight, but would use up the logits' eight bits.
        key, extra = key - key.detach().mean(0), -frames % _ROUND_TO
    query, key, value = (each.transpose(0, 1) for each in (query * query.shape[2] ** -0.5, key, value))
    if extra:
        query, key, value = (functional.pad(each, (0, 0, 0, extra)) for each in (query, key, value))
    logits = query.contiguous() @ key.contiguous().mT
    # Their weights are then 0, and so are their gradients.
    logits.detach()[..., frames:] = -math.inf
    weights = logits.softmax(2)
    if dropout:
        weights, value = weights * draw_many(weights.shape, dropout), value / (1 - dropout)
    return (weights @ value.contiguous())[:, :frames].transpose(0, 1)


def _fused(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    parts = [each.float().transpose(0, 1)[None] for each in (query, key, value)]
    return functional.scaled_dot_product_attention(parts[0], parts[1], parts[2])[0].transpose(0, 1)


def attend_apart(
    query: Tensor, key: Tensor, value: Tensor, lengths: list[int], dropout: float = 0.0
) -> Tensor:
    """Clip by clip, which suits a CPU."""
    by_products = dropout or (
        query.requires_grad and query.dtype == torch.bfloat16 and max(lengths) <= _FRAMES_KEPT
    )
    clips = zip(query.split(lengths), key.split(lengths), value.split(lengths), strict=True)
    with autocast(query.device, torch.float32):
        return torch.cat([_by_products(*clip, dropout) if by_products else _fused(*clip) for clip in clips])


def attend_padded(
    query: Tensor, key: Tensor, value: Tensor, lengths: list[int], dropout: float = 0.0
) -> Tensor:
    """In one call, for any GPU. Clips of one length, as in pre-training, need neither a copy nor a mask."""
    if min(lengths) == max(lengths):
        query, key, value = (
            each.unflatten(0, (len(lengths), -1)).transpose(1, 2) for each in (query, key, value)
        )
        output = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return output.transpose(1, 2).flatten(0, 1)
    query, key, value = (
        pad_sequence(list(each.split(lengths)), batch_first=True).transpose(1, 2)
        for each in (query, key, value)
    )
    mask = send(torch.arange(max(lengths)) < torch.tensor(lengths)[:, None], query.device)
    output = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
    return torch.cat([clip[:length] for clip, length in zip(output.transpose(1, 2), lengths, strict=True)])


@lru_cache(maxsize=1)
def _edges(lengths: tuple[int, ...], where: torch.device) -> Tensor:
    """Sent once for all the layers, and never as an inference tensor, which training could not use."""
    with torch.inference_mode(False):
        return send(torch.tensor([0, *accumulate(lengths)], dtype=torch.int32), where)


def attend_packed(
    query: Tensor, key: Tensor, value: Tensor, lengths: list[int], dropout: float = 0.0
) -> Tensor:
    """FlashAttention with no padding. `torch.nn.attention.varlen` wraps this kernel, but has no dropout."""
    edges, longest = _edges(tuple(lengths), query.device), max(lengths)
    output: Tensor = torch.ops.aten._flash_attention_forward(
        query, key, value, edges, edges, longest, longest, dropout, False, False
    )[0]
    return output


def _has_flash(query: Tensor) -> bool:
    fits = query.dtype == torch.bfloat16 and query.shape[2] % 8 == 0 and query.shape[2] <= _WIDEST_FLASH_HEAD
    is_built = query.is_cuda and torch.backends.cuda.is_flash_attention_available() and not torch.version.hip
    return fits and is_built and torch.cuda.get_device_capability(query.device) >= (8, 0)


def attend(query: Tensor, key: Tensor, value: Tensor, lengths: list[int], dropout: float) -> Tensor:
    if query.is_cpu:
        is_one_call = min(lengths) == max(lengths) and query.dtype == torch.float32 and not dropout
        way = attend_padded if is_one_call and not is_autocast(query.device) else attend_apart
    else:
        way = attend_packed if _has_flash(query) else attend_padded
    return way(query, key, value, lengths, dropout)
