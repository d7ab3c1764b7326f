"""Scoring a recogniser's words with a text model."""

import re
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from detoxy.detection.calibration import Calibration
from detoxy.models.device import Device
from detoxy.models.examples import Examples
from detoxy.text.normalise import normalise

# transformers takes seconds to import, and an end-to-end model does without it.
if TYPE_CHECKING:
    from detoxy.models.text import TextClassifier

_TOKENS_AT_ONCE = {"cpu": 128, "cuda": 4096}
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!Mr\.)(?<!Mrs\.)(?<!Dr\.)(?<!\.\.)\s+")


def sentences(words: str) -> list[str]:
    return _SENTENCE_END.split(words)


class WordScorer:
    """No words score 0. With `by_sentence`, words are as toxic as the worst of their sentences."""

    def __init__(
        self,
        text: "TextClassifier",
        device: Device,
        calibration: Calibration,
        language: str = "en",
        by_sentence: bool = False,
    ) -> None:
        self.text, self.device, self.calibration = text.to(device.where).eval(), device, calibration
        self.language, self.by_sentence = language, by_sentence
        self.tokenising = threading.Lock()

    @torch.no_grad()
    def _toxicities(self, texts: list[str]) -> dict[str, float]:
        with self.tokenising:
            tokens = self.text.tokenise(texts) if texts else []
        windows = [(text, window) for text, each in zip(texts, tokens, strict=True) for window in each]
        examples = Examples.held([window.to(self.device.where) for _, window in windows], padded=True)
        highest = dict.fromkeys(texts, 0.0)
        for group in examples.passes(range(len(examples)), _TOKENS_AT_ONCE[self.device.where.type]):
            with self.device.autocast():
                raw = self.text.toxicity([examples.load(index) for index in group])
            for index, score in zip(group, self.calibration(raw.tolist()), strict=True):
                highest[windows[index][0]] = max(highest[windows[index][0]], score)
        return highest

    def _parts(self, words: str) -> list[str]:
        parts = (
            normalise(each, self.language) for each in (sentences(words) if self.by_sentence else [words])
        )
        return list(filter(None, parts))

    def __call__(self, written: Sequence[str]) -> list[float]:
        parts = list(map(self._parts, written))
        scores = self._toxicities(list(dict.fromkeys(part for each in parts for part in each)))
        return [max((scores[part] for part in each), default=0.0) for each in parts]
