"""What turns passages of sound into scores: the default cascade, and an exported model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from detoxy.audio import Samples
from detoxy.audio.segmenter import Passage, SpeechSegment
from detoxy.detection.calibration import fused
from detoxy.detection.moments import Hearing
from detoxy.detection.results import Moment, Reason
from detoxy.models.asr import Transcriber
from detoxy.models.hypothesis import Hypothesis, TimedWord
from detoxy.models.language import LanguageCheck
from detoxy.models.text_scorer import Probabilities

# Seconds of speech that the VAD must find: to need no second opinion, and where none is to be had.
_CERTAIN, _SOME = 0.5, 0.12


@dataclass(frozen=True)
class Judgement:
    start: float
    end: float
    probabilities: Probabilities
    text: str | None = None
    words: Sequence[TimedWord] | None = None
    moments: Sequence[Moment] = ()


@dataclass(frozen=True)
class Doubt:
    start: float
    end: float
    reason: Reason


# For each passage. A judge is called from several threads at once.
Judge = Callable[[Sequence[Passage]], list[list[Judgement | Doubt]]]


@dataclass(frozen=True)
class CascadeJudge:
    asr: Transcriber
    # A calibrated row for each text.
    score_texts: Callable[[Sequence[str]], Probabilities]
    # Whether a passage's words are scored as one text, as stage 6 scores a clip's.
    whole: bool = False

    def _texts(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        if not (worded := [each for each in hypotheses if each.text]) or not self.whole:
            return worded
        text, words = " ".join(each.text for each in worded), [word for each in worded for word in each.words]
        return [replace(worded[0], end=worded[-1].end, text=text, words=words)]

    def __call__(self, passages: Sequence[Passage]) -> list[list[Judgement | Doubt]]:
        recognised = self.asr.recognise(passages)
        texts = list(map(self._texts, recognised))
        scores = iter(self.score_texts([each.text for own in texts for each in own]))
        return [
            [
                *(Judgement(each.start, each.end, next(scores), each.text, each.words) for each in own),
                *(Doubt(each.start, each.end, each.doubt) for each in hypotheses if each.doubt),
            ]
            for own, hypotheses in zip(texts, recognised, strict=True)
        ]


def _with_moments(judgement: Judgement, hearing: Hearing, passage: Passage) -> Judgement:
    """As far as they lie within it: a passage may begin and end with silence."""
    spans = (
        (max(passage.origin + each.start, judgement.start), min(passage.origin + each.end, judgement.end))
        for each in hearing.moments or ()
    )
    return replace(judgement, moments=[Moment(start, end) for start, end in spans if start < end])


@dataclass(frozen=True)
class SpeechJudge:
    hear: Callable[[Samples], Hearing]
    calibrate: Callable[[ArrayLike], Probabilities]

    def _judge(self, passage: Passage) -> Judgement:
        hearing = self.hear(passage.samples)
        judgement = Judgement(passage.start, passage.end, self.calibrate(hearing.probabilities)[0])
        return _with_moments(judgement, hearing, passage)

    def __call__(self, passages: Sequence[Passage]) -> list[list[Judgement | Doubt]]:
        return [[self._judge(each)] for each in passages]


@dataclass(frozen=True)
class FusionJudge:
    """The words and the categories are the cascade's, and toxicity is from both."""

    # Before calibration.
    cascade: CascadeJudge
    listener: SpeechJudge
    weight: float

    def _fuse(self, read: Judgement, passage: Passage) -> Judgement:
        hearing, row = self.listener.hear(passage.samples), read.probabilities.copy()
        row[0] = fused(hearing.probabilities[0], row[0], self.weight)
        return _with_moments(replace(read, probabilities=self.listener.calibrate(row)[0]), hearing, passage)

    def __call__(self, passages: Sequence[Passage]) -> list[list[Judgement | Doubt]]:
        # One at a time, since the listener may read the pass that the recogniser has just made.
        return [
            [
                self._fuse(each, passage) if isinstance(each, Judgement) else each
                for each in self.cascade([passage])[0]
            ]
            for passage in passages
        ]


@dataclass(frozen=True)
class ScreenedJudge:
    """A judge that is spared music and noise, and whose verdict on another language is doubted.

    That speech is scored all the same, so that an export gives a clip the score that it got in the report.
    """

    judge: Judge
    check: LanguageCheck | None

    def _is_speech(self, part: SpeechSegment) -> bool:
        if part.voiced_seconds >= _CERTAIN or not self.check:
            return part.voiced_seconds >= _SOME
        return self.check.decoder.is_speech(part.samples, part.voiced_seconds)

    def _foreign(self, passage: Passage) -> list[SpeechSegment]:
        check = self.check
        return [
            part for part in passage.parts if check and check.is_foreign(part.samples, part.voiced_seconds)
        ]

    def __call__(self, passages: Sequence[Passage]) -> list[list[Judgement | Doubt]]:
        spoken = [any(map(self._is_speech, each.parts)) for each in passages]
        judged = iter(
            self.judge([each for each, is_spoken in zip(passages, spoken, strict=True) if is_spoken])
        )
        return [
            [*next(judged), *(Doubt(part.start, part.end, "language") for part in self._foreign(each))]
            if is_spoken
            else []
            for each, is_spoken in zip(passages, spoken, strict=True)
        ]
