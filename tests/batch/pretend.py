"""A detector that needs no PyTorch, so that the command and its jobs start in a moment.

It decodes each recording, and gives its peak as the score. It notes what it does in the file `heard`, in the
current folder, and waits at a recording for as long as the file `hold` names it.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from detoxy.audio.decode import Damage
from detoxy.detection.moderation.policy import read_policy
from detoxy.detection.results import Channel, Failure, Moment, Result, Segment, Unchecked, Word
from detoxy.errors import UserError

LOADED = "(loaded)"


def _note(line):
    with open("heard", "ab") as stream:
        stream.write(os.fsencode(f"{line}\n"))


def _is_held(name):
    with suppress(FileNotFoundError):
        return name in Path("hold").read_text().split()


class Detector:
    def __init__(self, model=None, *, threshold=None, policy=None, **_):
        rules = read_policy(policy)
        rules.check(["insult"])
        self.threshold = next(each for each in (threshold, rules.threshold, 0.5) if each is not None)
        self.categories = {"insult": 0.5}
        self.system = SimpleNamespace(name="pretend", notes=[], thresholds=SimpleNamespace(toxic=0.5))
        _note(LOADED)

    def _score(self, recording, channels):
        duration, blocks = recording.describe().duration, list(recording.play(None))
        score = round(max(float(abs(each).max()) for each in blocks if not isinstance(each, Damage)), 2)
        decided = {"score": score, "toxic": score > self.threshold, "categories": {"insult": score}}
        words = [Word(0.0, 0.1, "naïve", ["insult"] if score > 0.2 else None), Word(0.1, 0.2, "words")]
        segment = Segment(0.0, duration, text="naïve words", words=words, detected=[], **decided)
        segment = replace(segment, moments=[Moment(0.0, 0.1)] if segment.toxic else None)
        lost = [Unchecked(each.start, each.end, "damaged") for each in blocks if isinstance(each, Damage)]
        result = Result(recording.name, duration=duration, segments=[segment], unchecked=lost, **decided)
        sides = [Channel(1, score, result.toxic, result.verdict)] if channels else None
        return replace(result, channels=sides, detected=[])

    def score_inputs(self, inputs, *, channels, on_progress):
        for done, recording in enumerate(inputs, 1):
            try:
                result = self._score(recording, channels)
            except UserError as error:
                result = Failure(recording.name, str(error))
            if _is_held(recording.name):
                Path("held").write_text(f"{os.getpid()} {os.environ.get('OMP_NUM_THREADS')}")
                while _is_held(recording.name):
                    time.sleep(0.05)
            _note(recording.name)
            on_progress(done)
            yield result
