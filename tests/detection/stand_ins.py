"""A detector whose recogniser reads from a script, and whose text model knows a few words."""

from itertools import cycle

import numpy as np
import pytest

from detoxy.detection import detector
from detoxy.detection.decision import Thresholds
from detoxy.detection.judges import CascadeJudge
from detoxy.detection.systems import System
from detoxy.models.hypothesis import Hypothesis, TimedWord
from detoxy.text.normalise import normalise

CATEGORIES = ("insult", "profanity", "threat")
# The words that must all be there, and the row that they give.
RULES = {
    "idiot": (0.9, 0.8, 0, 0),
    "stupid": (0.7, 0.6, 0, 0),
    "dick": (0.9, 0.9, 0.9, 0),
    "fuck off": (0.9, 0, 0.9, 0),
    "hurt you": (0.95, 0, 0, 0.9),
    "watch out": (0.2, 0, 0, 0.3),
    "go away": (0.6, 0, 0, 0),
}


class TextModel:
    def __init__(self, columns=4):
        self.asked, self.columns = [], columns

    def __call__(self, texts):
        self.asked += texts
        rows = np.full((len(texts), 4), 0.01)
        for row, text in zip(rows, texts, strict=True):
            for words, scores in RULES.items():
                if set(words.split()) <= set(normalise(text).split()):
                    np.maximum(row, scores, out=row)
        return rows[:, : self.columns]


class Script:
    """Each passage gets the next line, or with None is foreign. Word n is 0.2 s from 0.3 n + 0.2 s on."""

    def __init__(self, lines):
        self.lines = cycle(lines)

    def recognise(self, passages):
        return [[self._say(each, next(self.lines))] for each in passages]

    def _say(self, passage, line):
        if line is None:
            return Hypothesis(passage.start, passage.end, "", "language")
        starts = passage.start + 0.2 + 0.3 * np.arange(len(line.split()))
        words = [
            TimedWord(at, at + 0.2, word) for at, word in zip(starts.tolist(), line.split(), strict=True)
        ]
        return Hypothesis(passage.start, passage.end, line, words=words)


def system(*lines, categories=CATEGORIES):
    judge = CascadeJudge(Script(lines), TextModel(1 + len(categories)))
    return System(
        "a stand-in", judge, None, Thresholds(0.5, dict.fromkeys(categories, 0.5)), judge, whole=False
    )


def scripted(*lines, categories=CATEGORIES, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector, "load_system", lambda *_: system(*lines, categories=categories))
        return detector.Detector(device="cpu", **options)


def marks(part):
    return {each.word: each.categories for each in part.words if each.categories}
