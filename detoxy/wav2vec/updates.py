"""Updates that hold the same audio, however long the clips are and however many ranks share them.

fairseq counts batches instead, and a batch is seldom full: three of LARGE's crops fill four fifths of one.
Here an epoch's batches are laid end to end and cut between clips, into updates and then into ranks' shares.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from fairseq.data.iterators import EpochBatchIterator
from fairseq.trainer import Trainer
from numpy.typing import NDArray

Indexes = NDArray[np.int64]

# An update of fewer batches keeps them whole. It has few clips, so a cut would gain little and add a pass.
_FEWEST_TO_CUT = 4
# How far all updates may stretch or shrink, so that an epoch does not end on a small one.
_STRETCH = 0.02


def place_clips(
    batches: Sequence[Indexes], dataset: Any, max_tokens: int, in_update: int
) -> NDArray[np.float64]:
    """The middle of each clip, counted in updates from the start of the epoch."""
    counts = np.array([len(batch) for batch in batches])
    if in_update < _FEWEST_TO_CUT:
        return np.repeat((np.arange(len(batches)) + 0.5) / in_update, counts)
    samples = np.minimum(dataset.sizes[np.concatenate(batches)], dataset.max_sample_size)
    if not dataset.pad:
        # Pre-training crops a batch to its shortest clip.
        samples = np.repeat(np.minimum.reduceat(samples, counts.cumsum() - counts), counts)
    updates = samples.sum() / (max_tokens * in_update)
    if abs(round(updates) / updates - 1) <= _STRETCH:
        updates = round(updates)
    places: NDArray[np.float64] = (samples.cumsum() - samples / 2) / samples.sum() * updates
    return places


def assign(
    batches: Sequence[Indexes], places: NDArray[np.float64], rank: int, ranks: int
) -> tuple[list[Indexes], int]:
    """This rank's batches for an epoch, and how many of them make an update.

    That number is the same for every update and rank, so empty batches make it up.
    """
    clips, updates = np.concatenate(batches), places.astype(np.int64)
    shares = updates * ranks + (places % 1 * ranks).astype(np.int64)
    ends_of_batches = np.cumsum([len(batch) for batch in batches])
    edges = np.union1d(np.flatnonzero(np.diff(shares, prepend=-1)), ends_of_batches)
    shares = shares[edges[:-1]]
    turns = np.arange(len(shares)) - np.searchsorted(shares, shares)
    slots = int(turns.max()) + 1
    own = [clips[:0]] * (slots * (int(updates[-1]) + 1))
    for part in np.flatnonzero(shares % ranks == rank):
        own[shares[part] // ranks * slots + turns[part]] = clips[edges[part] : edges[part + 1]]
    return own, slots


def share_updates(config: Any, processes: int) -> list[int]:
    """Fit a config to the processes that it can use. Returns its batches in an update, epoch by epoch."""
    published = config.distributed_training.distributed_world_size
    batches = [published * frequency for frequency in config.optimization.update_freq]
    used = config.distributed_training.distributed_world_size = min(processes, *batches)
    config.optimization.update_freq = [math.ceil(count / used) for count in batches]
    return batches


class AssigningTrainer(Trainer):
    # What `share_updates` returned. The last holds for all later epochs.
    batches_in_update: list[int]

    def get_train_iterator(self, *arguments: Any, **options: Any) -> Any:
        iterator = super().get_train_iterator(*arguments, **options | {"shard_batch_itr": False})
        iterator.ordered_batches = partial(self._own_batches, iterator)
        return iterator

    def _own_batches(self, iterator: Any, epoch: int, *others: Any) -> list[Indexes]:
        batches = EpochBatchIterator.ordered_batches(iterator, epoch, *others)
        # CTC wraps the audio's data set in one that adds the targets.
        audio = getattr(iterator.dataset, "dataset", iterator.dataset)
        places = place_clips(batches, audio, self.cfg.dataset.max_tokens, self.batches_in_update[:epoch][-1])
        own, slots = assign(batches, places, self.data_parallel_rank, self.data_parallel_world_size)
        # fairseq's loop reads this once it has the epoch's batches.
        self.cfg.optimization.update_freq = [slots]
        return own

    def train_step(self, samples: list[Any]) -> Any:
        # For an empty batch fairseq runs a dummy, and after one it counts none of the rank's clips.
        return super().train_step([batch for batch in samples if batch] or [{}])
