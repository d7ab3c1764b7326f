"""Transcribing many clips, in batches that are sized for the device."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch

from detoxy.audio import SAMPLE_RATE
from detoxy.datadir.archive import Clip
from detoxy.models.asr import Transcriber
from detoxy.models.ctc import Recogniser
from detoxy.models.device import Device
from detoxy.models.examples import Examples
from detoxy.models.memory import PassLimit

# A batch for each GB of a GPU. A CPU takes one clip at a time.
_SECONDS_PER_GB = 20
# A batch on a CPU, of a model that rounds each clip by itself.
PACKED_SECONDS = 30


class BatchDecoder:
    def __init__(self, recogniser: Transcriber, device: Device) -> None:
        on_cpu = PACKED_SECONDS if isinstance(recogniser, Recogniser) and recogniser.packs_clips else 0
        self.recogniser, self.budget = recogniser, device.budget(on_cpu, _SECONDS_PER_GB)
        self.limit = PassLimit("seconds", "cut the longest utterances into shorter ones")

    def _transcribe(self, clips: list[Clip], longest: int) -> list[str]:
        texts = []
        for run in self.limit.split(len(clips), longest):
            with self.limit.watch(len(clips[run]), longest):
                texts += self.recogniser.transcribe_clips([clip.read() for clip in clips[run]])
        return texts

    def __call__(self, clips: Sequence[Clip]) -> Iterator[tuple[str, str]]:
        """Each clip's id and normalised words, the shortest clips first."""
        seconds = [clip.samples // SAMPLE_RATE + 1 for clip in clips]
        for group in Examples(seconds, torch.empty).passes(range(len(clips)), self.budget):
            batch = [clips[index] for index in group]
            texts = self.limit.retry(partial(self._transcribe, batch, seconds[group[-1]]))
            yield from zip((clip.id for clip in batch), texts, strict=True)
