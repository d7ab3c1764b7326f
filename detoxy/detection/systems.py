"""Loading what judges speech: the default cascade, or an export."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from detoxy.detection.decision import Thresholds
from detoxy.detection.exported import MANIFEST, SpeechScorer, read_export
from detoxy.detection.judges import CascadeJudge, FusionJudge, Judge, ScreenedJudge, SpeechJudge
from detoxy.errors import UserError
from detoxy.models import default, language
from detoxy.models.asr import load_recogniser
from detoxy.models.device import Device
from detoxy.models.hub import locate
from detoxy.models.text_scorer import TextScorer, load_for_scoring
from detoxy.models.whisper import Whisper

ASR, TEXT = "openai/whisper-base.en", default.BASE

# At this power of `results.pooled`, one segment makes half an hour toxic if its score is about 0.91.
_DEFAULT_POWER = 2.5
# In one pass on a CPU. A batch has few texts, of all lengths, so a larger pass would be mostly padding.
_TOKENS = 128


@dataclass(frozen=True)
class System:
    name: str
    judge: Judge
    # The classifier itself, before calibration.
    scorer: TextScorer | SpeechScorer
    thresholds: Thresholds
    # The recogniser and the calibrated text model, unless it is an end-to-end model.
    cascade: CascadeJudge | None = None
    # For calibrated scores, the mean odds of harmless speech are those of the prior, at any length.
    power: float = 1.0
    # Whether a short recording is judged as one utterance, as the recipe judges a clip.
    whole: bool = True
    # What a user should know about it, such as how it was trained.
    notes: Sequence[str] = ()
    language: str = "en"
    # Whether a segment's score is from a listener as well as from `cascade`.
    fused: bool = False


def _default(device: Device) -> System:
    asr, check = locate(ASR), language.LanguageCheck(device)
    locate(TEXT)
    with ThreadPoolExecutor(1) as pool:
        whisper = pool.submit(Whisper, asr, device, check=check)
        model = load_for_scoring(default.FOLDER, device, device.int8)
        # Sentence by sentence, so that harmless talk on either side does not water an insult down.
        scorer = TextScorer(model, device, by_sentence=True, tokens_on_cpu=_TOKENS)
    judge = CascadeJudge(whisper.result(), scorer)
    thresholds = Thresholds(0.5, dict.fromkeys(scorer.categories, 0.5))
    return System(f"{ASR} and {TEXT}", judge, scorer, thresholds, judge, _DEFAULT_POWER, whole=False)


def load_system(
    folder: Path | None, device: Device, trust_code: bool = False, check_language: bool = True
) -> System:
    if folder is None:
        return _default(device)
    export = read_export(folder)
    check, notes = None, export.notes
    try:
        check = language.LanguageCheck(device, export.language) if check_language else None
    # An export is whole in itself, and is often taken where there is no network.
    except UserError:
        notes = [
            *notes,
            f"The language of the speech is not checked, since {language.MODEL} could not be fetched.",
        ]
    thresholds = Thresholds(
        export.threshold, {name: each.threshold for name, each in export.categories.items()}
    )
    if export.kind == "end_to_end":
        speech = SpeechScorer(export, device, trust_code)
        judge = SpeechJudge(speech.hear, export.calibrate)
        return System(
            export.name,
            ScreenedJudge(judge, check),
            speech,
            thresholds,
            notes=notes,
            language=export.language,
        )

    # Not in int8, since stage 6 did not score with that.
    scorer = TextScorer(load_for_scoring(export.text, device), device, export.language, tokens_on_cpu=_TOKENS)
    if scorer.categories != list(export.categories):
        raise UserError(
            f"the categories of {export.text} are not those of {folder / MANIFEST}; export it again"
        )
    asr = load_recogniser(export.asr, device, export.language)
    alone = replace(export, calibration=export.text_calibration or export.calibration)
    cascade = CascadeJudge(asr, lambda texts: alone.calibrate(scorer(texts)), whole=True)
    reader: Judge = cascade
    if export.weight is not None:
        listener = SpeechJudge(SpeechScorer(export, device, trust_code, asr).hear, export.calibrate)
        reader = FusionJudge(CascadeJudge(asr, scorer, whole=True), listener, export.weight)
    return System(
        export.name,
        ScreenedJudge(reader, check),
        scorer,
        thresholds,
        cascade,
        notes=notes,
        language=export.language,
        fused=export.weight is not None,
    )
