"""fairseq's Adam in one pass over memory, which also scales and clips the gradients."""

import math
from collections import defaultdict
from typing import Any

import torch
from fairseq.optim import adam
from torch import Tensor


class FairseqAdam(adam.FairseqAdam):
    """It has the state and the class name of fairseq's, so each goes on from the other's checkpoints."""

    # What the gradients have yet to be multiplied by.
    factor: Tensor | float = 1.0

    def multiply_grads(self, c: Tensor | float) -> None:
        self.factor = self.factor * c

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: None = None) -> Tensor:
        gradients = [weight.grad for weight in self.params if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients) * self.factor
        if max_norm > 0:
            self.multiply_grads((max_norm / (norm + 1e-6)).clamp_(max=1))
        return norm

    def zero_grad(self) -> None:
        self.factor = 1.0
        for weight in self.params:
            weight.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            # A layer that was dropped has taken fewer steps than the others.
            by_steps = defaultdict(list)
            for weight in (each for each in group["params"] if each.grad is not None):
                if not (state := self.optimizer.state[weight]):
                    state.update(
                        step=0, exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight)
                    )
                state["step"] += 1
                by_steps[state["step"]].append(weight)
            for steps, weights in by_steps.items():
                self._update(group, weights, steps)

    def _update(self, group: dict[str, Any], weights: list[Tensor], steps: int) -> None:
        states, one = [self.optimizer.state[weight] for weight in weights], weights[0].new_ones(())
        torch._fused_adamw_(
            weights,
            [weight.grad for weight in weights if weight.grad is not None],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [one * steps] * len(weights),
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
            # fairseq adds its epsilon before the correction of the bias, and PyTorch after it.
            eps=group["eps"] / math.sqrt(1 - group["betas"][1] ** steps),
            amsgrad=False,
            maximize=False,
            grad_scale=(one / self.factor).float(),
        )
