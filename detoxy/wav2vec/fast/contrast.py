"""Pre-training's targets and logits as matrix products.

fairseq makes a copy of the codebook for each masked frame, and a copy of a target for each distractor.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from detoxy.models.layers.transfer import send


def _perplexity(probabilities: Tensor) -> Tensor:
    """Of the mean over frames, summed over the codebooks."""
    mean = probabilities.mean(0)
    return (mean * (mean + 1e-7).log()).sum(1).neg().exp().sum()


def quantise(quantizer: Any, frames: Tensor) -> tuple[Tensor, Tensor, dict[str, Any]]:
    """What fairseq's `quantizer` makes of `frames`: vectors, a code from each codebook, and metrics."""
    logits = quantizer.weight_proj(frames).unflatten(1, (quantizer.groups, -1))
    likeliest = torch.zeros_like(logits).scatter_(2, logits.argmax(2, keepdim=True), 1.0)
    metrics = {
        "num_vars": quantizer.num_vars * quantizer.groups,
        "code_perplexity": _perplexity(likeliest),
        "prob_perplexity": _perplexity(logits.softmax(2)),
        "temp": quantizer.curr_temp,
    }
    chosen = (
        functional.gumbel_softmax(logits, quantizer.curr_temp, hard=True) if quantizer.training else likeliest
    )
    codebooks = quantizer.vars.view(quantizer.groups, quantizer.num_vars, -1)
    return (chosen.transpose(0, 1) @ codebooks).transpose(0, 1).flatten(1), chosen.argmax(2), metrics


def contrast(predictions: Tensor, targets: Tensor, codes: Tensor, *, distractors: int) -> Tensor:
    """Each prediction's cosine with its target, and then with other targets of its clip, drawn at random.

    All are clips by masked frames by something. A distractor with the target's own codes is ruled out.
    """
    clips, frames, _ = targets.shape
    own = torch.arange(frames, device=targets.device)[:, None].expand(clips, -1, -1)
    # Drawn on the host, as fairseq does, so that a seed gives the same on any device.
    others = send(torch.randint(frames - 1, (clips, frames, distractors)), targets.device)
    others += others >= own
    predictions, targets = (functional.normalize(each, dim=2, eps=1e-8) for each in (predictions, targets))
    cosines = (predictions @ targets.mT).gather(2, torch.cat([own, others], 2))
    their_codes = codes.gather(1, others.view(clips, -1, 1).expand(-1, -1, codes.shape[2]))
    same = (their_codes.unflatten(1, (frames, -1)) == codes[:, :, None]).all(3)
    return cosines.masked_fill(functional.pad(same, (1, 0)), -math.inf)
