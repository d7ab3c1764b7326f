"""Scoring recordings of any length and number, as one stream of segments."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from detoxy.audio import SAMPLE_RATE
from detoxy.audio.copying import Copy
from detoxy.audio.source import Source
from detoxy.detection.inputs import Array, Input, Stored, find_inputs
from detoxy.detection.judges import Doubt, Judgement
from detoxy.detection.leaks import with_leaks
from detoxy.detection.listening import End, Item, Stream, StreamPassage, listen
from detoxy.detection.moderation import Moderator, Ruling
from detoxy.detection.neighbours import Neighbours, Phrase
from detoxy.detection.policy import PolicySource, read_policy
from detoxy.detection.redaction import Redaction, RedactOptions, covered_array, find_covers, limits_of
from detoxy.detection.results import Failure, Result, Segment, TextResult, Unchecked, Word
from detoxy.detection.systems import load_system
from detoxy.detection.verdicts import Findings
from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.models.hypothesis import TimedWord
from detoxy.parallel import ahead

PathName = str | os.PathLike[str]
Progress = Callable[[float], None]
PRECISIONS = ("auto", "fp32", "bf16")

# A batch ends at either. Larger ones gain little, and each worker holds one in memory.
_BATCH_ITEMS, _BATCH_SECONDS = 60, 120
# The first are this share of that, so that results soon begin and a small job has work for every thread.
_FIRST_SHARE, _GROWTH = 0.35, 1.12
# On a GPU, a second worker only keeps it busy while the first is in Python.
_MOST_WORKERS = {"cpu": 6, "cuda": 2}
# Characters: some two hours of talk.
LONGEST_TEXT = 100_000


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


def _span(item: StreamPassage, found: Judgement | Doubt, moderator: Moderator) -> Segment | Unchecked:
    def times(part: Judgement | Doubt | TimedWord) -> tuple[float, float]:
        return round(item.offset + part.start, 3), round(item.offset + part.end, 3)

    channel, track = item.stream.channel, item.stream.track
    if isinstance(found, Doubt):
        return Unchecked(*times(found), found.reason, channel, track)
    ruling = moderator.rule(found.text or "", found.probabilities)
    words = ruling.marked([Word(*times(each), each.word) for each in found.words or ()]) or None
    return Segment(
        *times(found),
        text=found.text,
        channel=channel,
        track=track,
        banned=ruling.banned,
        words=words,
        **ruling.decided,
    )


def as_input(audio: PathName | ArrayLike, rate: int | None) -> Input:
    if isinstance(audio, str | os.PathLike):
        return Stored(os.fspath(audio), Source(os.fspath(audio)))
    if rate is None:
        raise UserError("an array needs its rate, as in score(samples, 16000); for paths use score_all")
    return Array(audio, rate)


class Detector:
    """Finds toxic speech in recordings.

    `model` is a folder that stage 8 exported. With none, published weights are downloaded the first time.
    A score above `threshold` is toxic; by default that is the policy's, or else the model's own.
    `policy` is a YAML file of the user's own rules, or a dictionary with its keys.
    `device` is `cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if there is one that works.
    `trust_code` lets an export of a user's own architecture run the Python file that it holds.
    """

    def __init__(
        self,
        model: PathName | None = None,
        *,
        threshold: float | None = None,
        policy: PolicySource = None,
        precision: str = "auto",
        device: str = "auto",
        trust_code: bool = False,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise UserError(f"the threshold is {threshold:g}; expected a number from 0 to 1")
        if precision not in PRECISIONS:
            raise UserError(f"the precision is {precision!r}; expected one of {', '.join(PRECISIONS)}")
        rules = read_policy(policy)
        self.device = choose_device(precision, name=str(device))
        self.system = load_system(None if model is None else Path(model), self.device, trust_code)
        self.follow(rules if threshold is None else replace(rules, threshold=threshold))

    def follow(self, policy: PolicySource) -> None:
        """Judge by another policy from now on, without loading the models again."""
        score_texts = self.system.cascade.score_texts if self.system.cascade else None
        self.moderator = Moderator(
            read_policy(policy), self.system.thresholds, score_texts, self.system.language
        )

    @property
    def categories(self) -> dict[str, float]:
        """The threshold of each of the model's categories, by name."""
        return dict(self.moderator.thresholds.categories)

    @property
    def threshold(self) -> float:
        return self.moderator.thresholds.toxic

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.follow(replace(self.moderator.policy, threshold=value))

    def score(
        self, audio: PathName | ArrayLike, rate: int | None = None, *, channels: bool = False
    ) -> Result:
        """Score one audio or video file, or an array of `rate` samples a second.

        With `channels`, each is scored apart even if they carry the same speech.
        Raises a UserError if nothing of the recording can be read.
        """
        return self._one(as_input(audio, rate), channels)

    def _one(
        self,
        recording: Input,
        channels: bool,
        echoes: bool = False,
        on_progress: Progress = lambda done: None,
    ) -> Result:
        (result,) = self.score_inputs([recording], channels=channels, echoes=echoes, on_progress=on_progress)
        if isinstance(result, Failure):
            raise UserError(result.error)
        return result

    def score_text(self, texts: str | Iterable[str]) -> list[TextResult]:
        """A result for each written text, by the model and the policy that judge speech."""
        if not self.system.cascade:
            raise UserError(f"{self.system.name} is an end-to-end model, which reads no text; use a cascade")
        listed, moderator = [texts] if isinstance(texts, str) else list(texts), self.moderator
        for number, text in enumerate(listed, 1):
            if not isinstance(text, str):
                raise UserError(f"text {number} is {text!r:.40}; expected a string")
            if len(text) > LONGEST_TEXT:
                raise UserError(f"a text has {len(text):,} characters, and at most {LONGEST_TEXT:,} are read")
        results = []
        for text, row in zip(listed, self.system.cascade.score_texts(listed), strict=True):
            ruling = moderator.rule(text, row)
            words = ruling.marked([Word(*each.span(), each[0]) for each in re.finditer(r"\S+", text)])
            results.append(TextResult(text, banned=ruling.banned, words=words, **ruling.decided))
        return results

    def redact(
        self,
        source: PathName,
        target: PathName,
        options: RedactOptions = RedactOptions(),
        *,
        channels: bool = False,
        on_progress: Progress = lambda done: None,
    ) -> Redaction:
        """Write a copy of an audio or video file in which the offending words are bleeped."""
        copy, recording = Copy(Path(source), Path(target)), as_input(source, None)
        redaction = self._redaction(recording, options, channels, on_progress)
        notes = copy.write(redaction.covers, is_intact=not redaction.result.damaged)
        return replace(redaction, notes=[*redaction.notes, *notes])

    def redact_samples(
        self,
        samples: ArrayLike,
        rate: int,
        options: RedactOptions = RedactOptions(),
        *,
        channels: bool = False,
    ) -> tuple[NDArray[Any], Redaction]:
        """The same for an array. The copy has its shape and type."""
        recording = Array(samples, rate)
        redaction = self._redaction(recording, options, channels)
        return covered_array(recording, np.shape(samples), redaction.covers), redaction

    def _redaction(
        self,
        recording: Input,
        options: RedactOptions,
        channels: bool,
        on_progress: Progress = lambda done: None,
    ) -> Redaction:
        result = self._one(recording, channels, True, on_progress)
        covers = with_leaks(recording, find_covers(result.segments, result.unchecked, options))
        return Redaction(result, covers, list(limits_of(self.moderator)))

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
        echoes: bool = False,
        on_progress: Progress = lambda done: None,
    ) -> Iterator[Result | Failure]:
        """`on_progress` is told how many recordings are done, counting a part of the current one.

        With `echoes`, words that several channels or tracks share are listed for each.
        """
        items = (item for each in inputs for item in listen(each, channels, self.system.whole, echoes))
        moderator = self.moderator
        thresholds = moderator.thresholds
        findings, done, share = Findings(thresholds, self.system.power), 0, 0.0
        for batch, rulings in self._judged(items, moderator):
            for judged in batch:
                for span, phrases in judged.spans:
                    findings.add(span, judged.item.level if isinstance(judged.item, StreamPassage) else 0)
                    for phrase in phrases:
                        findings.join(phrase, rulings[phrase.words])
                if isinstance(item := judged.item, StreamPassage):
                    on_progress(done + (share := max(share, item.share)))
                else:
                    on_progress(done := done + 1)
                    yield (
                        findings.result(item, once=not (channels or echoes))
                        if isinstance(item, End)
                        else item
                    )
                    findings, share = Findings(thresholds, self.system.power), 0.0

    def _judged(
        self, items: Iterable[Item], moderator: Moderator
    ) -> Iterator[tuple[list[_Judged], dict[str, Ruling]]]:
        """Batches in order, each with the rulings on its phrases."""
        threads = torch.get_num_threads()
        # A batch for each thread is faster than all threads on each batch.
        workers = min(threads, _MOST_WORKERS[self.device.where.type])

        def judge(batch: list[Item]) -> list[_Judged]:
            torch.set_num_threads(threads // workers)
            passages = [each.passage for each in batch if isinstance(each, StreamPassage)]
            found = iter(self.system.judge(passages))
            return [
                _Judged(each, [(_span(each, one, moderator), []) for one in next(found)])
                if isinstance(each, StreamPassage)
                else _Judged(each)
                for each in batch
            ]

        def score_phrases(batch: list[_Judged]) -> tuple[list[_Judged], dict[str, Ruling]]:
            torch.set_num_threads(threads // workers)
            texts = [each.words for judged in batch for _, phrases in judged.spans for each in phrases]
            rows = list(self.system.cascade.score_texts(texts)) if self.system.cascade else []
            return batch, {text: moderator.rule(text, row) for text, row in zip(texts, rows, strict=True)}

        try:
            judged = ahead(judge, _batches(items), workers, depth=2 * workers)
            yield from ahead(score_phrases, _with_phrases(judged), workers, depth=workers)
        finally:
            torch.set_num_threads(threads)
