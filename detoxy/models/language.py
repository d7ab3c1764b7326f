"""Telling speech in another language from speech with an accent, with a small multilingual Whisper."""

import threading
from functools import cached_property
from typing import NamedTuple

from detoxy.audio import Samples
from detoxy.models.device import Device
from detoxy.models.hub import locate
from detoxy.models.whisper_decoder import Decoder

MODEL = "openai/whisper-tiny"


class _Evidence(NamedTuple):
    """Enough to call speech foreign. A strong accent may meet some of these, but seldom all."""

    least_seconds: float
    # The recogniser's mean log-probability.
    most_confidence: float
    # The probabilities of the expected language, and of the likeliest one.
    most_expected: float
    least_other: float = 0.0


_FOREIGN = (_Evidence(0.6, -0.6, 0.02), _Evidence(1.0, -0.5, 0.05), _Evidence(1.0, -0.7, 0.3, 1 / 3))
# With no recogniser to ask, speech is taken to be as hard to follow as this.
_UNKNOWN_CONFIDENCE = -0.55
# The short window is a tenth of the work, and less exact. It settles the matter only if it finds the expected
# language this many times too likely for the speech to be foreign, or as likely as the second figure.
_MARGIN, _EXPECTED = 4, 0.6


class LanguageCheck:
    def __init__(self, device: Device, language: str = "en") -> None:
        """The model is fetched now, and loaded only when it is needed."""
        self.folder, self.device, self.language = locate(MODEL), device, language
        self.loading = threading.Lock()

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.folder, self.device, None)

    @property
    def decoder(self) -> Decoder:
        with self.loading:
            return self._decoder

    def is_foreign(self, samples: Samples, seconds: float, confidence: float = _UNKNOWN_CONFIDENCE) -> bool:
        """`seconds` of the samples are speech, in which a recogniser had that `confidence`."""
        cases = [
            each for each in _FOREIGN if seconds >= each.least_seconds and confidence < each.most_confidence
        ]
        if not cases or self.language not in self.decoder.languages:
            return False
        enough = min(_MARGIN * max(each.most_expected for each in cases), _EXPECTED)
        if self.decoder.identify(samples, abridge=True)[self.language] > enough:
            return False
        found = self.decoder.identify(samples)
        expected, other = found[self.language], max(found.values())
        return any(expected < each.most_expected and other >= each.least_other for each in cases)
