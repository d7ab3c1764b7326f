"""What a model is fed, and in which order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

# Batches are drawn this many at a time for sorting by length: enough to leave little padding, and few
# enough that an example meets different batch mates in each epoch.
_BATCHES_IN_POOL = 50
# The tokens of padding at which a further pass is the cheaper. It matters among the longest texts.
_MOST_PADDING = 256


@dataclass(frozen=True)
class Examples:
    # Frames or tokens of each.
    sizes: Sequence[int]
    load: Callable[[int], Tensor]
    # Whether the model pads a batch to its longest example, so that like lengths should go together.
    padded: bool = False

    @classmethod
    def held(cls, tensors: Sequence[Tensor], padded: bool = False) -> "Examples":
        return cls([len(tensor) if padded else 1 for tensor in tensors], tensors.__getitem__, padded)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        places = [(part, index) for part in parts for index in range(len(part))]
        sizes = [part.sizes[index] for part, index in places]
        return cls(sizes, lambda at: places[at][0].load(places[at][1]), parts[0].padded)

    def __len__(self) -> int:
        return len(self.sizes)

    def subset(self, indexes: Sequence[int]) -> "Examples":
        return Examples(
            [self.sizes[index] for index in indexes], lambda at: self.load(indexes[at]), self.padded
        )

    def batches(self, size: int, seed: int, epoch: int) -> list[list[int]]:
        """Every example once, in an order that follows from the seed and the epoch alone."""
        generator = np.random.default_rng([seed, epoch])
        order: list[int] = generator.permutation(len(self)).tolist()
        if self.padded:
            pool = size * _BATCHES_IN_POOL
            pools = (order[start : start + pool] for start in range(0, len(order), pool))
            order = [index for indexes in pools for index in sorted(indexes, key=self.sizes.__getitem__)]
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        return [batches[index] for index in generator.permutation(len(batches))]

    def passes(self, indexes: Iterable[int], budget: int) -> Iterator[list[int]]:
        """Group examples, shortest first, so that no pass through the model has over `budget` frames."""
        group: list[int] = []
        total = 0
        for index in sorted(indexes, key=self.sizes.__getitem__):
            size = self.sizes[index]
            padding = size * len(group) - total if self.padded else 0
            if group and (total + size + padding > budget or padding > _MOST_PADDING):
                yield group
                group, total = [], 0
            group.append(index)
            total += size
        if group:
            yield group
