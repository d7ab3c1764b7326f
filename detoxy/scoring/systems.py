"""What judges a piece of speech: the default cascade, an exported cascade, or an end-to-end model."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from detoxy.audio import Samples
from detoxy.models.asr import Asr, load_recogniser
from detoxy.models.device import Device
from detoxy.models.hub import locate
from detoxy.scoring.calibration import Calibration
from detoxy.scoring.exported import SpeechScorer, read_export
from detoxy.text.normalise import normalise
from detoxy.training.examples import Examples

# transformers takes seconds to import, and an end-to-end model does without it.
if TYPE_CHECKING:
    from detoxy.models.text import TextClassifier

ASR, TEXT = "openai/whisper-base.en", "unitary/toxic-bert"

# A score, and the words if there are any.
Judgement = tuple[float, str | None]

_TOKENS_AT_ONCE = 128
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!Mr\.)(?<!Mrs\.)(?<!Dr\.)(?<!\.\.)\s+")
# At this power of `results.pooled`, one segment makes half an hour toxic if its score is about 0.98.
_DEFAULT_POWER = 1.5


@dataclass(frozen=True)
class System:
    name: str
    # It is called from several threads at once.
    judge: Callable[[Sequence[Samples]], list[Judgement]]
    threshold: float
    # For calibrated scores, the mean odds of harmless speech are those of the prior, at any length.
    power: float = 1.0
    # What a user should know about how it was trained.
    notes: Sequence[str] = ()


def sentences(words: str) -> list[str]:
    return _SENTENCE_END.split(words)


class Cascade:
    """A piece is as toxic as the worst of the `parts` of its words. One with no words scores 0."""

    def __init__(
        self,
        asr: Asr,
        text: "TextClassifier",
        device: Device,
        calibration: Calibration,
        parts: Callable[[str], list[str]] = lambda words: [words],
    ) -> None:
        self.asr, self.text, self.device = asr, text.to(device.where).eval(), device
        self.calibration, self.parts = calibration, parts
        self.tokenising = threading.Lock()

    @torch.no_grad()
    def _toxicities(self, texts: list[str]) -> dict[str, float]:
        with self.tokenising:
            tokens = self.text.tokenise(texts) if texts else []
        windows = [(text, window) for text, each in zip(texts, tokens, strict=True) for window in each]
        examples = Examples.held([window.to(self.device.where) for _, window in windows], padded=True)
        highest = dict.fromkeys(texts, 0.0)
        for group in examples.passes(range(len(examples)), _TOKENS_AT_ONCE):
            with self.device.autocast():
                raw = self.text.toxicity([examples.load(index) for index in group])
            for index, score in zip(group, self.calibration(raw.tolist()), strict=True):
                highest[windows[index][0]] = max(highest[windows[index][0]], score)
        return highest

    def score_words(self, written: Sequence[str]) -> list[float]:
        parts = [list(filter(None, map(normalise, self.parts(words)))) for words in written]
        scores = self._toxicities(list(dict.fromkeys(part for each in parts for part in each)))
        return [max((scores[part] for part in each), default=0.0) for each in parts]

    def __call__(self, clips: Sequence[Samples]) -> list[Judgement]:
        written = self.asr.read(clips)
        return list(zip(self.score_words(written), written, strict=True))


def _end_to_end(scorer: SpeechScorer, calibration: Calibration, clips: Sequence[Samples]) -> list[Judgement]:
    return [(score, None) for score in calibration([scorer(clip) for clip in clips])]


def _default(device: Device) -> System:
    # Before transformers is imported, because its progress bars are turned off together with the hub's.
    asr, text = locate(ASR), locate(TEXT)

    from detoxy.scoring.default import DefaultText

    # Sentence by sentence, so that harmless talk on either side does not water an insult down.
    cascade = Cascade(
        load_recogniser(asr, device), DefaultText(text).load_layer(), device, Calibration(), sentences
    )
    return System(f"{ASR} and {TEXT}", cascade, 0.5, _DEFAULT_POWER)


def load_system(folder: Path | None, device: Device) -> System:
    if folder is None:
        return _default(device)
    export = read_export(folder)
    judge: Callable[[Sequence[Samples]], list[Judgement]]
    if export.kind == "cascade":
        from detoxy.models.text import load_text_classifier

        asr, text = load_recogniser(export.asr, device), load_text_classifier(export.text)
        judge = Cascade(asr, text, device, export.calibration)
    else:
        judge = partial(_end_to_end, SpeechScorer(export, device), export.calibration)
    return System(export.name, judge, export.threshold, notes=export.notes)
