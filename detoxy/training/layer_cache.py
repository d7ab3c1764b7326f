"""The layers of frozen encoders for whole sets: computed in batches, and kept a layer at a time."""

import fcntl
import logging
import zlib
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from detoxy.audio import SAMPLE_RATE
from detoxy.datadir.archive import Clip
from detoxy.models.ctc import Recogniser
from detoxy.models.decoding import PACKED_SECONDS, BatchDecoder
from detoxy.models.examples import Examples
from detoxy.models.frozen_layers import FrozenLayers, FrozenModel
from detoxy.progress import progress
from detoxy.training.cache import FrameStore

log = logging.getLogger(__name__)
# A batch for each GB of a GPU.
_SECONDS_PER_GB = 40


class LayerCache:
    """An entry is one layer of one clip, so it serves every system and seed that reads that layer."""

    def __init__(self, model: FrozenModel, store: FrameStore) -> None:
        self.model, self.store = model, store

    def lacks(self, clip: Clip) -> bool:
        return not all(self.store.has(name, clip) for name in self.model.fingerprints.values())

    def compute(self, clips: Sequence[Clip]) -> list[dict[int, Tensor]]:
        found = self.model([clip.read() for clip in clips])
        for clip, layers in zip(clips, found, strict=True):
            for layer, frames in layers.items():
                self.store.write(self.model.fingerprints[layer], clip, frames)
        return found

    def read(self, clip: Clip) -> list[Tensor]:
        kept = [self.store.read(name, clip) for name in self.model.fingerprints.values()]
        whole = [frames for frames in kept if frames is not None]
        return whole if len(whole) == len(kept) else list(self.compute([clip])[0].values())

    def _batches(self, clips: Sequence[Clip]) -> list[list[Clip]]:
        seconds = [clip.samples // SAMPLE_RATE + 1 for clip in clips]
        budget = self.model.device.budget(PACKED_SECONDS, _SECONDS_PER_GB)
        groups = Examples(seconds, torch.empty).passes(range(len(clips)), budget)
        return [[clips[index] for index in group] for group in groups]

    def byte_of(self, batch: Sequence[Clip]) -> int:
        """The byte of the store's file of locks that stands for a batch, whichever layers are read."""
        return zlib.crc32(f"{self.model.width} {batch[0].checksum}".encode())

    def fill(self, clips: Sequence[Clip], title: str) -> None:
        """Compute what is not kept yet. Jobs that run side by side share that work, batch by batch."""
        batches = [batch for batch in self._batches(clips) if any(map(self.lacks, batch))]
        # A batch that another job has locked is left to the end, and then waited for.
        with self.store.locks() as locks:
            for how in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX):
                taken = []
                for batch in progress(batches, title, len(batches)) if batches else ():
                    if self.store.full:
                        log.warning(
                            "The cache is full, so frames are computed in every epoch; raise cache_gb"
                        )
                        return
                    place = self.byte_of(batch)
                    try:
                        fcntl.lockf(locks, how, 1, place)
                    except (BlockingIOError, PermissionError):
                        taken.append(batch)
                        continue
                    if missing := list(filter(self.lacks, batch)):
                        self.compute(missing)
                    fcntl.lockf(locks, fcntl.LOCK_UN, 1, place)
                batches = taken


def cached_layers(
    encoder: FrozenLayers, clips: Sequence[Clip], store: FrameStore, spare: Iterable[int], title: str
) -> Examples:
    """The `spare` layers are kept too, for other systems, if the model has to run."""
    model, cache = encoder.model, LayerCache(encoder.model, store)
    if any(map(cache.lacks, clips)) and (more := set(spare) - set(model.layers)):
        wider = FrozenModel(model.folder, model.device, [*model.layers, *more])
        LayerCache(wider, store).fill(clips, title)
    cache.fill(clips, title)
    sizes = [encoder.size(clip.samples) for clip in clips]
    return Examples(sizes, lambda index: encoder.join(cache.read(clips[index])))


class KeepingDecoder(BatchDecoder):
    """Stage 4's pass through an encoder, which leaves the layers that stage 5 reads in the cache."""

    def __init__(self, recogniser: Recogniser, model: FrozenModel, store: FrameStore) -> None:
        super().__init__(recogniser, model.device)
        self.cache = LayerCache(model, store)
        recogniser.share_with(model)

    def _transcribe(self, clips: list[Clip], longest: int) -> list[str]:
        texts = super()._transcribe(clips, longest)
        if not self.cache.store.full:
            self.cache.compute(list(filter(self.cache.lacks, clips)))
        return texts
