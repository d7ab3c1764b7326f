"""Loading what judges speech: the default cascade, an exported cascade, or an end-to-end model."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from detoxy.detection.calibration import Calibration
from detoxy.detection.exported import SpeechScorer, read_export
from detoxy.detection.judges import Cascade, EndToEnd, Judge, Screened
from detoxy.detection.words import WordScorer
from detoxy.errors import UserError
from detoxy.models import language
from detoxy.models.asr import load_recogniser
from detoxy.models.device import Device
from detoxy.models.hub import locate
from detoxy.models.whisper import Whisper

ASR, TEXT = "openai/whisper-base.en", "unitary/toxic-bert"

# At this power of `results.pooled`, one segment makes half an hour toxic if its score is about 0.98.
_DEFAULT_POWER = 1.5


@dataclass(frozen=True)
class System:
    name: str
    judge: Judge
    # Of a cascade.
    score_words: WordScorer | None
    threshold: float
    # For calibrated scores, the mean odds of harmless speech are those of the prior, at any length.
    power: float = 1.0
    # Whether a short recording is judged as one utterance, as the recipe judges a clip.
    whole: bool = True
    # What a user should know about it, such as how it was trained.
    notes: Sequence[str] = ()


def _default(device: Device) -> System:
    # Before transformers is imported, because its progress bars are turned off together with the hub's.
    asr, text, check = locate(ASR), locate(TEXT), language.LanguageCheck(device)

    # Importing transformers keeps only one core busy.
    with ThreadPoolExecutor(1) as pool:
        whisper = pool.submit(Whisper, asr, device, check=check)

        from detoxy.detection.default import DefaultText

        # Sentence by sentence, so that harmless talk on either side does not water an insult down.
        words = WordScorer(DefaultText(text).load_layer(), device, Calibration(), by_sentence=True)
    judge = Cascade(whisper.result(), words)
    return System(f"{ASR} and {TEXT}", judge, words, 0.5, _DEFAULT_POWER, whole=False)


def load_system(folder: Path | None, device: Device) -> System:
    if folder is None:
        return _default(device)
    export = read_export(folder)
    check, notes = None, export.notes
    try:
        check = language.LanguageCheck(device, export.language)
    # An export is whole in itself, and is often taken where there is no network.
    except UserError:
        notes = [
            *notes,
            f"The language of the speech is not checked, since {language.MODEL} could not be fetched.",
        ]
    judge: Judge
    words = None
    if export.kind == "cascade":
        from detoxy.models.text import load_text_classifier

        words = WordScorer(load_text_classifier(export.text), device, export.calibration, export.language)
        judge = Cascade(load_recogniser(export.asr, device, export.language), words, whole=True)
    else:
        judge = EndToEnd(SpeechScorer(export, device), export.calibration)
    return System(export.name, Screened(judge, check), words, export.threshold, notes=notes)
