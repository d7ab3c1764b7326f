"""What all recognisers have in common, and choosing the one for a model."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from detoxy.audio import Samples
from detoxy.audio.segmenter import Passage
from detoxy.models import ctc
from detoxy.models.checkpoint import read_settings
from detoxy.models.device import Device
from detoxy.models.hypothesis import Hypothesis


class Transcriber(Protocol):
    def transcribe(self, blocks: Iterable[Samples]) -> str:
        """The normalised words of one recording of any length, given as consecutive blocks."""

    def transcribe_clips(self, clips: Sequence[Samples]) -> list[str]:
        """The same for each of several clips, as one batch."""

    def recognise(self, passages: Sequence[Passage]) -> list[list[Hypothesis]]:
        """The words of each passage, in order of time, with any capitals and punctuation."""


def load_recogniser(folder: Path, device: Device, language: str | None = "en") -> Transcriber:
    """Whisper, or any CTC model that transformers has.

    With no `language`, a multilingual Whisper finds that of each segment, and another model's is English.
    """
    if read_settings(folder, "config.json").get("model_type") == "whisper":
        from detoxy.models.whisper import Whisper

        return Whisper(folder, device, language)
    return ctc.Recogniser(folder, device, language or "en")
