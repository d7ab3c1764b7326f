"""Greedy CTC decoding, with no language model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.segmenter import Passage
from detoxy.errors import UserError
from detoxy.models.checkpoint import read_settings
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder
from detoxy.models.hypothesis import LEAST_UNCLEAR, Hypothesis
from detoxy.models.layers.int8 import NARROWEST
from detoxy.text.normalise import normalise

# A longer recording is decoded in windows, each with a margin of context that is then dropped.
WINDOW_SECONDS = 40
MARGIN_SECONDS = 2


def collapse(path: Iterable[int], units: dict[int, str], language: str = "en") -> str:
    """The words of a CTC path. `units` lacks the blank and the other symbols that are not spoken."""
    return normalise("".join(units.get(index, "") for index, _ in groupby(path)), language)


class Recogniser:
    def __init__(self, folder: Path, device: Device, language: str = "en") -> None:
        self.device, self.encoder, self.language = device, Encoder(folder, device), language
        if not self.encoder.ctc_head:
            raise UserError(f"{folder} has no CTC layer; expected a model that is fine-tuned for recognition")
        self.weight, self.bias = (value.to(device.where, torch.float32) for value in self.encoder.ctc_head)
        self.in_int8 = device.int8 and self.encoder.width >= NARROWEST
        if self.in_int8:
            # Not the CNN: its filters rely on cancellation, and in int8 its output is off by a sixth.
            self.encoder.transformer.quantise()
        self.units = {
            index: unit.replace("|", " ").replace("\u2581", " ")
            for unit, index in read_settings(folder, "vocab.json").items()
            if index != self.encoder.config["pad_token_id"] and unit[0] + unit[-1] not in ("<>", "[]")
        }

    @torch.no_grad()
    def logits(self, samples: Samples) -> Tensor:
        with nullcontext() if self.in_int8 else self.device.autocast():
            (frames,) = self.encoder.transformer([self.encoder.cnn(samples)])
        return functional.linear(frames.float(), self.weight, self.bias)

    def _path(self, blocks: Iterable[Samples]) -> Iterator[int]:
        window, hop = WINDOW_SECONDS * SAMPLE_RATE, self.encoder.cnn.hop
        margin, first = MARGIN_SECONDS * SAMPLE_RATE // hop, 0
        held = np.zeros(0, np.float32)
        for block in blocks:
            held = np.concatenate([held, block])
            while len(held) > window:
                last = window // hop - margin
                yield from self.logits(held[:window])[first:last].argmax(1).tolist()
                held, first = held[(last - margin) * hop :], margin
        yield from self.logits(held)[first:].argmax(1).tolist()

    def transcribe(self, blocks: Iterable[Samples]) -> str:
        """The normalised words of one recording, given as consecutive blocks."""
        return collapse(self._path(blocks), self.units, self.language)

    def recognise(self, passages: Sequence[Passage]) -> list[list[Hypothesis]]:
        return [[self._hypothesis(each)] for each in passages]

    def _hypothesis(self, passage: Passage) -> Hypothesis:
        text = self.transcribe([passage.samples])
        is_lost = not text and sum(part.voiced_seconds for part in passage.parts) >= LEAST_UNCLEAR
        return Hypothesis(passage.start, passage.end, text, "unclear" if is_lost else None, self.language)
