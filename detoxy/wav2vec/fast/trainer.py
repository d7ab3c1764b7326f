"""What fairseq's trainer does differently around the fast parts."""

from functools import cached_property
from typing import Any
from unittest.mock import patch

import torch
from fairseq import checkpoint_utils
from fairseq.trainer import Trainer

from detoxy.models.device import keep_freed_memory
from detoxy.wav2vec.fast.model import FastWav2Vec2
from detoxy.wav2vec.fast.states import to_fp16, to_plain_adam

Metrics = list[dict[str, Any]]


def _on_host(passes: Metrics) -> Metrics:
    """The metrics of all passes of an update, fetched from the device together."""
    tensors = [each.double() for metrics in passes for each in metrics.values() if torch.is_tensor(each)]
    numbers = iter(torch.stack(tensors).tolist() if tensors else [])
    return [
        {key: next(numbers) if torch.is_tensor(each) else each for key, each in metrics.items()}
        for metrics in passes
    ]


class FastTrainer(Trainer):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        keep_freed_memory()

    @cached_property
    def _encoder(self) -> FastWav2Vec2 | None:
        """None if fairseq's own model is trained."""
        return next((each for each in self.get_model().modules() if isinstance(each, FastWav2Vec2)), None)

    def _prepare_sample(self, sample: Any, is_dummy: bool = False) -> Any:
        """Lengths stay on the host, where they can be read without waiting for the device."""
        if not (self._encoder and isinstance(sample, dict) and "target_lengths" in sample):
            return super()._prepare_sample(sample, is_dummy)
        inputs = {"source": sample["net_input"]["source"]}
        moved, _ = super()._prepare_sample({"net_input": inputs, "target": sample["target"]}, is_dummy)
        return sample | moved | {"net_input": sample["net_input"] | moved["net_input"]}, False

    def train_step(self, samples: list[Any]) -> Any:
        # Autocast keeps its bf16 weights until the outermost block ends, so all passes share them.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=False):
            return super().train_step(samples)

    def clip_grad_norm(self, clip_norm: float) -> Any:
        if self._encoder and self._encoder.feature_grad_mult <= 0:
            # Ranks fill missing gradients with zeros, and weight decay would then shrink the frozen CNN.
            self._encoder.feature_extractor.zero_grad()
        return super().clip_grad_norm(clip_norm)

    def _aggregate_logging_outputs(self, passes: Metrics, *others: Any, **options: Any) -> Any:
        return super()._aggregate_logging_outputs(_on_host(passes), *others, **options)

    def _reduce_and_log_stats(self, passes: Metrics, *others: Any) -> Any:
        return super()._reduce_and_log_stats(_on_host(passes), *others)

    def load_checkpoint(self, *arguments: Any, **options: Any) -> Any:
        read = checkpoint_utils.load_checkpoint_to_cpu

        def read_for_adam(*arguments: Any, **options: Any) -> Any:
            state = read(*arguments, **options)
            weights, common = list(self.get_model().parameters()), self.cfg.common
            if self._encoder:
                to_plain_adam(state, weights)
            elif common.fp16 and not common.memory_efficient_fp16:
                to_fp16(state, weights, flat=not common.fp16_no_flatten_grads)
            return state

        with patch.object(checkpoint_utils, "load_checkpoint_to_cpu", read_for_adam):
            return super().load_checkpoint(*arguments, **options)
