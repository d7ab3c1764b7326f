"""Scoring recordings of any length and number, as one stream of segments."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from numpy.typing import ArrayLike

from detoxy.audio import SAMPLE_RATE
from detoxy.audio.source import Source
from detoxy.detection.decision import Thresholds
from detoxy.detection.inputs import Array, Input, Stored, find_inputs
from detoxy.detection.judges import Doubt, Judgement
from detoxy.detection.listening import End, Item, Stream, StreamPassage, listen
from detoxy.detection.neighbours import Neighbours, Phrase
from detoxy.detection.results import Failure, Result, Segment, Unchecked
from detoxy.detection.systems import load_system
from detoxy.detection.verdicts import Findings
from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.models.text_scorer import Probabilities
from detoxy.parallel import ahead

PathName = str | os.PathLike[str]
PRECISIONS = ("auto", "fp32", "bf16")

# A batch ends at either. Larger ones gain little, and each worker holds one in memory.
_BATCH_ITEMS, _BATCH_SECONDS = 60, 120
# The first are this share of that, so that results soon begin and a small job has work for every thread.
_FIRST_SHARE, _GROWTH = 0.35, 1.12
# On a GPU, a second worker only keeps it busy while the first is in Python.
_MOST_WORKERS = {"cpu": 6, "cuda": 2}


@dataclass
class _Judged:
    item: Item
    # Each with the phrases that end in it.
    spans: list[tuple[Segment | Unchecked, list[Phrase]]] = field(default_factory=list)


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    samples, share = 0, _FIRST_SHARE
    for item in items:
        batch.append(item)
        samples += len(item.passage.samples) if isinstance(item, StreamPassage) else 0
        if max(len(batch) / _BATCH_ITEMS, samples / SAMPLE_RATE / _BATCH_SECONDS) >= share:
            yield batch
            batch, samples, share = [], 0, min(share * _GROWTH, 1)
    if batch:
        yield batch


def _with_phrases(batches: Iterable[list[_Judged]]) -> Iterator[list[_Judged]]:
    neighbours: dict[Stream, Neighbours] = defaultdict(Neighbours)
    for batch in batches:
        for judged in batch:
            if not isinstance(judged.item, StreamPassage):
                neighbours.clear()
                continue
            for span, phrases in judged.spans:
                if isinstance(span, Segment):
                    phrases += neighbours[judged.item.stream].push(span)
        yield batch


def _span(item: StreamPassage, found: Judgement | Doubt, thresholds: Thresholds) -> Segment | Unchecked:
    start, end = (round(item.offset + time, 3) for time in (found.start, found.end))
    channel, track = item.stream.channel, item.stream.track
    if isinstance(found, Doubt):
        return Unchecked(start, end, found.reason, channel, track)
    decided = thresholds.decide(found.probabilities)
    return Segment(start, end, text=found.text, channel=channel, track=track, **decided)


class Detector:
    """Finds toxic speech in recordings.

    `model` is a folder that stage 8 exported. With none, published weights are downloaded the first time.
    A score above `threshold` is toxic; by default that is the model's own.
    `device` is `cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if there is one that works.
    `trust_code` lets an export of a user's own architecture run the Python file that it holds.
    """

    def __init__(
        self,
        model: PathName | None = None,
        *,
        threshold: float | None = None,
        precision: str = "auto",
        device: str = "auto",
        trust_code: bool = False,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise UserError(f"the threshold is {threshold:g}; expected a number from 0 to 1")
        if precision not in PRECISIONS:
            raise UserError(f"the precision is {precision!r}; expected one of {', '.join(PRECISIONS)}")
        self.device = choose_device(precision, name=str(device))
        self.system = load_system(None if model is None else Path(model), self.device, trust_code)
        self.threshold = self.system.thresholds.toxic if threshold is None else threshold
        # The threshold of each of the model's categories, by name. Most models have none.
        self.categories = dict(self.system.thresholds.categories)

    def score(
        self, audio: PathName | ArrayLike, rate: int | None = None, *, channels: bool = False
    ) -> Result:
        """Score one audio or video file, or an array of `rate` samples a second.

        With `channels`, each is scored apart even if they carry the same speech.
        Raises a UserError if nothing of the recording can be read.
        """
        recording: Input
        if isinstance(audio, str | os.PathLike):
            recording = Stored(os.fspath(audio), Source(os.fspath(audio)))
        elif rate is None:
            raise UserError("an array needs its rate, as in score(samples, 16000); for paths use score_all")
        else:
            recording = Array(audio, rate)
        (result,) = self.score_inputs([recording], channels=channels)
        if isinstance(result, Failure):
            raise UserError(result.error)
        return result

    def score_all(
        self, paths: PathName | Iterable[PathName], *, channels: bool = False
    ) -> Iterator[Result | Failure]:
        """Score files, folders and wav.scp lists, in order. It is faster than one file at a time."""
        with find_inputs([paths] if isinstance(paths, str | os.PathLike) else paths) as inputs:
            yield from self.score_inputs(inputs, channels=channels)

    def score_inputs(
        self,
        inputs: Sequence[Input],
        *,
        channels: bool = False,
        on_progress: Callable[[float], None] = lambda done: None,
    ) -> Iterator[Result | Failure]:
        """`on_progress` is told how many recordings are done, counting a part of the current one."""
        items = (item for each in inputs for item in listen(each, channels, self.system.whole))
        thresholds = Thresholds(self.threshold, self.categories)
        findings, done, share = Findings(thresholds, self.system.power), 0, 0.0
        for batch, rows in self._judged(items, thresholds):
            for judged in batch:
                for span, phrases in judged.spans:
                    findings.add(span, judged.item.level if isinstance(judged.item, StreamPassage) else 0)
                    for phrase in phrases:
                        findings.join(phrase, rows[phrase.words])
                if isinstance(item := judged.item, StreamPassage):
                    on_progress(done + (share := max(share, item.share)))
                else:
                    on_progress(done := done + 1)
                    yield findings.result(item, once=not channels) if isinstance(item, End) else item
                    findings, share = Findings(thresholds, self.system.power), 0.0

    def _judged(
        self, items: Iterable[Item], thresholds: Thresholds
    ) -> Iterator[tuple[list[_Judged], dict[str, Probabilities]]]:
        """Batches in order, each with the scores of its phrases."""
        threads = torch.get_num_threads()
        # A batch for each thread is faster than all threads on each batch.
        workers = min(threads, _MOST_WORKERS[self.device.where.type])

        def judge(batch: list[Item]) -> list[_Judged]:
            torch.set_num_threads(threads // workers)
            passages = [each.passage for each in batch if isinstance(each, StreamPassage)]
            found = iter(self.system.judge(passages))
            return [
                _Judged(each, [(_span(each, one, thresholds), []) for one in next(found)])
                if isinstance(each, StreamPassage)
                else _Judged(each)
                for each in batch
            ]

        def score_phrases(batch: list[_Judged]) -> tuple[list[_Judged], dict[str, Probabilities]]:
            torch.set_num_threads(threads // workers)
            texts = [each.words for judged in batch for _, phrases in judged.spans for each in phrases]
            rows = list(self.system.cascade.score_texts(texts)) if self.system.cascade else []
            return batch, dict(zip(texts, rows, strict=True))

        try:
            judged = ahead(judge, _batches(items), workers, depth=2 * workers)
            yield from ahead(score_phrases, _with_phrases(judged), workers, depth=workers)
        finally:
            torch.set_num_threads(threads)
