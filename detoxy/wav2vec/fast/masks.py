"""The spans of frames and of channels that are masked: for a seed, the very ones that fairseq draws.

They are drawn on the host, so no device waits. fairseq's loops in Python go over every masked place.
"""

from typing import Any

import numpy as np
import torch
from fairseq.data.data_utils import compute_mask_indices
from torch import Tensor


def draw_spans(
    shape: tuple[int, int], sizes: list[int] | None, share: float, length: int, fewest: int
) -> Tensor:
    """Spans of one `length` that may overlap, thinned until all rows have equally many masked places.

    `sizes` are the rows' lengths, if they are padded. Only the draws go row by row, to keep fairseq's order.
    """
    mask, offsets = np.zeros(shape, bool), np.arange(length)
    count = max(int(share * shape[1] / length + np.random.rand()), fewest)
    for row, size in zip(mask, sizes or [shape[1]] * shape[0], strict=True):
        if sizes:
            count = max(int(share * size / length + np.random.rand()), fewest)
        starts = np.random.permutation(max(size - length, count + 1))[:count]
        places = (starts[:, None] + offsets).ravel()
        row[places[places < size]] = True
    masked = mask.sum(1)
    for index in np.flatnonzero(masked > (least := masked.min())):
        mask[index, np.random.permutation(np.flatnonzero(mask[index]))[least:]] = False
    return torch.from_numpy(mask)


def time_mask(config: Any, inside: Tensor, padded: bool) -> Tensor:
    """Clips by frames, as `inside` is, which is false on padding."""
    shape, share, length = (len(inside), inside.shape[1]), config.mask_prob, config.mask_length
    overlap, same = not config.no_mask_overlap, config.require_same_masks
    if config.mask_selection == "static" and overlap and same and not config.mask_dropout:
        return draw_spans(shape, inside.sum(1).tolist() if padded else None, share, length, 2)
    kind = (
        config.mask_selection,
        config.mask_other,
        2,
        not overlap,
        config.mask_min_space,
        same,
        config.mask_dropout,
    )
    return torch.from_numpy(compute_mask_indices(shape, ~inside if padded else None, share, length, *kind))


def channel_mask(config: Any, clips: int, channels: int) -> Tensor:
    shape, share, length = (clips, channels), config.mask_channel_prob, config.mask_channel_length
    selection, apart = config.mask_channel_selection, config.no_mask_channel_overlap
    if selection == "static" and not apart:
        return draw_spans(shape, None, share, length, 0)
    kind = (selection, config.mask_channel_other, 0, apart, config.mask_channel_min_space)
    return torch.from_numpy(compute_mask_indices(shape, None, share, length, *kind))
