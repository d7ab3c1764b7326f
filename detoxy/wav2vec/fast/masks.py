"""The spans of frames and of channels that are masked. They are drawn on the host, so no device waits."""

from typing import Any

import torch
from fairseq.data.data_utils import compute_mask_indices
from torch import Tensor


def time_mask(model: Any, inside: Tensor, padded: bool) -> Tensor:
    """Clips by frames, as `inside` is, which is false on padding."""
    mask = compute_mask_indices(
        inside.shape,
        ~inside if padded else None,
        model.mask_prob,
        model.mask_length,
        model.mask_selection,
        model.mask_other,
        min_masks=2,
        no_overlap=model.no_mask_overlap,
        min_space=model.mask_min_space,
        require_same_masks=model.cfg.require_same_masks,
        mask_dropout=model.cfg.mask_dropout,
    )
    return torch.from_numpy(mask)


def channel_mask(model: Any, clips: int, channels: int) -> Tensor:
    mask = compute_mask_indices(
        (clips, channels),
        None,
        model.mask_channel_prob,
        model.mask_channel_length,
        model.mask_channel_selection,
        model.mask_channel_other,
        no_overlap=model.no_mask_channel_overlap,
        min_space=model.mask_channel_min_space,
    )
    return torch.from_numpy(mask)
