"""Adam's state in a checkpoint, moved between the fast parts and fairseq's optimiser for 16 bits.

That optimiser wraps a plain Adam. A job that is resubmitted may get a GPU that needs the other one.
"""

from typing import Any

import torch
from torch import Tensor

_PLAIN, _WRAPPED = "FairseqAdam", "FP16Optimizer"
_MOMENTS = ("exp_avg", "exp_avg_sq")


def _rename(checkpoint: dict[str, Any], old: str, new: str) -> Any:
    """Adam's state, if the checkpoint had it under the `old` name."""
    history, adam = checkpoint["optimizer_history"][-1], checkpoint.get("last_optimizer_state")
    if history["optimizer_name"] != old or not adam or checkpoint["cfg"]["optimizer"]["_name"] != "adam":
        return None
    history["optimizer_name"] = new
    return adam


def to_plain_adam(checkpoint: dict[str, Any], weights: list[Tensor]) -> None:
    adam = _rename(checkpoint, _WRAPPED, _PLAIN)
    # In fp16, all weights are one long vector.
    if adam and len(adam["param_groups"][0]["params"]) == 1:
        flat, sizes = adam["state"][0], [weight.numel() for weight in weights]
        parts = {key: flat[key].split(sizes) for key in _MOMENTS}
        adam["param_groups"][0]["params"] = list(range(len(weights)))
        adam["state"] = {
            index: {"step": flat["step"]} | {key: parts[key][index].view_as(weight) for key in _MOMENTS}
            for index, weight in enumerate(weights)
        }


def to_fp16(checkpoint: dict[str, Any], weights: list[Tensor], flat: bool) -> None:
    adam = _rename(checkpoint, _PLAIN, _WRAPPED)
    if adam and flat:
        # A weight that has been frozen so far has no state.
        states: list[dict[str, Any]] = [
            adam["state"].get(index) or {"step": 0} | dict.fromkeys(_MOMENTS, torch.zeros(weight.shape))
            for index, weight in enumerate(weights)
        ]
        moments = {key: torch.cat([state[key].flatten() for state in states]) for key in _MOMENTS}
        adam["param_groups"][0]["params"] = [0]
        adam["state"] = {0: {"step": max(state["step"] for state in states), **moments}}
