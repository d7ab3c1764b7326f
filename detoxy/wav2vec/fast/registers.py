"""Putting the fast parts into fairseq's registers, under its own names, for a run that they can compute."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.models.wav2vec import wav2vec2
from fairseq.optim import OPTIMIZER_REGISTRY
from torch.overrides import TorchFunctionMode

from detoxy.models.device import Device
from detoxy.training import ranks
from detoxy.wav2vec.fast.adam import FairseqAdam
from detoxy.wav2vec.fast.criteria import CtcCriterion, Wav2vecCriterion
from detoxy.wav2vec.fast.model import FastWav2Vec2

log = logging.getLogger(__name__)

# The one value of each option that the fast parts implement, which is also fairseq's default.
_IMPLEMENTED: dict[str, dict[str, Any]] = {
    "model": {
        "activation_fn": "gelu",
        "checkpoint_activations": False,
        "offload_activations": False,
        "negatives_from_everywhere": False,
        "cross_sample_negatives": 0,
        "codebook_negatives": 0,
    },
    "task": {"enable_padding": False, "precompute_mask_indices": False},
    "optimizer": {"fp16_adam_stats": False},
    "common": {"amp": False},
    "optimization": {"use_bmuf": False},
    "distributed_training": {"zero_sharding": "none"},
}
# A narrower model is a toy.
_TOY_WIDTH = 256


def _unimplemented(config: Any, encoder: Any) -> str | None:
    for name, options in _IMPLEMENTED.items():
        section = {**encoder, **config.model} if name == "model" else config[name]
        for key, value in options.items():
            if section.get(key, value) != value:
                return f"fairseq.{name}.{key} is {section[key]}"
    if config.distributed_training.ddp_backend == "fully_sharded":
        return "the ddp_backend is fully_sharded"
    if config.model._name == "wav2vec2" and not (config.model.require_same_masks and config.model.mask_prob):
        return "clips do not have equally many masked frames"
    return None


def choose_parts(config: Any, encoder: Any, device: Device, precision: str) -> torch.dtype | None:
    """The precision of the fast parts' products, or None if fairseq's own parts have to run.

    `encoder` is the `model` section of pre-training. For the fast parts, `config` is set to fp32 weights.
    """
    reason = _unimplemented(config, encoder)
    # Ranks with different parts could not add up their gradients, and a job's nodes may have different GPUs.
    if config.common.fp16 and not all(ranks.gather(device.dtype == torch.bfloat16)):
        reason = "a GPU of this job has fp16 and no bf16"
    if reason:
        log.info("Using fairseq's own model, which is slower, since %s", reason)
        return None
    config.common.fp16 = config.common.bf16 = False
    # A toy's products are too small to repay a CPU for converting to bf16.
    is_toy = config.common.cpu and encoder["encoder_embed_dim"] < _TOY_WIDTH
    return torch.float32 if is_toy and precision == "auto" else device.dtype


@contextmanager
def fast_parts(precision: torch.dtype) -> Iterator[None]:
    """Within this, fairseq builds them. A config and a checkpoint look the same as without."""
    builder = SimpleNamespace(build_model=lambda config, _task: FastWav2Vec2(config, precision))
    with ExitStack() as stack:
        stack.enter_context(patch.dict(ARCH_MODEL_REGISTRY, wav2vec2=builder))
        stack.enter_context(patch.dict(CRITERION_REGISTRY, wav2vec=Wav2vecCriterion, ctc=CtcCriterion))
        stack.enter_context(patch.dict(OPTIMIZER_REGISTRY, adam=FairseqAdam))
        yield


class _NoDraws(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if getattr(function, "__name__", "").endswith(("uniform_", "normal_")):
            return arguments[0] if arguments else options["tensor"]
        return function(*arguments, **options or {})


@contextmanager
def blank_transformer() -> Iterator[None]:
    """For a transformer whose weights are about to be loaded. fairseq draws each up to three times."""
    build = wav2vec2.TransformerEncoder.__init__

    def build_blank(encoder: Any, config: Any) -> None:
        # A toy's draws take no time, and with them a seed starts its other weights as fairseq would.
        with _NoDraws() if config.encoder_embed_dim >= _TOY_WIDTH else nullcontext():
            build(encoder, config)

    with patch.object(wav2vec2.TransformerEncoder, "__init__", build_blank):
        yield
