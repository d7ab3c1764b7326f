"""Scoring recordings of any length and number, as one stream of pieces of speech."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import torch
from numpy.typing import ArrayLike

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.pieces import Piece, split
from detoxy.audio.source import Source
from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.parallel import ahead
from detoxy.scoring.inputs import Array, Input, Stored, find_inputs
from detoxy.scoring.results import Channel, Failure, Result, Segment, pooled, rounded
from detoxy.scoring.systems import load_system

PathName = str | os.PathLike[str]
PRECISIONS = ("auto", "fp32", "bf16")

# A batch ends at either. Larger ones gain little, and each worker holds one in memory.
_BATCH_ITEMS, _BATCH_SECONDS = 24, 50
_MOST_WORKERS = 6


@dataclass(frozen=True)
class _Speech:
    piece: Piece
    channel: int | None
    # The share of its recording that lies before its end.
    share: float


@dataclass(frozen=True)
class _End:
    name: str
    duration: float
    # How many were scored apart, or 0.
    channels: int


_Item = _Speech | _End | Failure


def _items(recording: Input, apart: bool) -> Iterator[_Item]:
    """A recording's speech, and then its end or why it has none."""
    length = 0

    def counted(blocks: Iterable[Samples]) -> Iterator[Samples]:
        nonlocal length
        length = 0
        for block in blocks:
            length += len(block)
            yield block

    try:
        info = recording.describe()
        passes = info.channels if apart else 1
        for index in range(passes):
            for piece in split(counted(recording.blocks(index if apart else None))):
                share = min(piece.end / info.duration, 1) if info.duration else 0
                yield _Speech(piece, index + 1 if apart else None, (index + share) / passes)
        yield _End(recording.name, length / SAMPLE_RATE, passes if apart else 0)
    except UserError as error:
        yield Failure(recording.name, str(error))


def _in_range(samples: Samples) -> Samples:
    """A file of floats may be on the scale of 16-bit integers. Lossy codecs overshoot 1 by a little."""
    peak = abs(samples).max()
    return samples / peak if peak > 2 else samples


def _batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    samples = 0
    for item in items:
        batch.append(item)
        samples += len(item.piece.samples) if isinstance(item, _Speech) else 0
        if len(batch) == _BATCH_ITEMS or samples >= _BATCH_SECONDS * SAMPLE_RATE:
            yield batch
            batch, samples = [], 0
    if batch:
        yield batch


class Detector:
    """Finds toxic speech in English recordings.

    `model` is a folder that stage 8 exported. With none, published weights are downloaded the first time.
    A score above `threshold` is toxic; by default that is the model's own.
    """

    def __init__(
        self, model: PathName | None = None, *, threshold: float | None = None, precision: str = "auto"
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise UserError(f"the threshold is {threshold:g}; expected a number from 0 to 1")
        if precision not in PRECISIONS:
            raise UserError(f"the precision is {precision!r}; expected one of {', '.join(PRECISIONS)}")
        self.system = load_system(None if model is None else Path(model), choose_device(precision))
        self.threshold = self.system.threshold if threshold is None else threshold

    def score(
        self, audio: PathName | ArrayLike, rate: int | None = None, *, channels: bool = False
    ) -> Result:
        """Score one audio or video file, or an array of `rate` samples a second.

        With `channels`, each is scored apart. Raises a UserError if the recording cannot be read.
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
        segments: list[Segment] = []
        done = 0
        for item, segment in self._judged(item for each in inputs for item in _items(each, channels)):
            if isinstance(item, _Speech):
                assert segment
                segments.append(segment)
                on_progress(done + item.share)
            else:
                on_progress(done := done + 1)
                yield item if isinstance(item, Failure) else self._result(item, segments)
                segments = []

    def _judged(self, items: Iterable[_Item]) -> Iterator[tuple[_Item, Segment | None]]:
        threads = torch.get_num_threads()
        # A batch for each thread is faster than all threads on each batch.
        workers = min(threads, _MOST_WORKERS)

        def judge(batch: list[_Item]) -> list[tuple[_Item, Segment | None]]:
            torch.set_num_threads(threads // workers)
            clips = [_in_range(each.piece.samples) for each in batch if isinstance(each, _Speech)]
            judgements = iter(self.system.judge(clips))
            return [
                (each, self._segment(each, *next(judgements)) if isinstance(each, _Speech) else None)
                for each in batch
            ]

        try:
            for judged in ahead(judge, _batches(items), workers, depth=2 * workers):
                yield from judged
        finally:
            torch.set_num_threads(threads)

    def _segment(self, speech: _Speech, score: float, text: str | None) -> Segment:
        start, end, score = round(speech.piece.start, 3), round(speech.piece.end, 3), rounded(score)
        return Segment(start, end, score, score > self.threshold, text, speech.channel)

    def _verdict(self, segments: Iterable[Segment]) -> tuple[float, bool]:
        score = pooled([segment.score for segment in segments], self.system.power)
        return score, score > self.threshold

    def _result(self, end: _End, segments: list[Segment]) -> Result:
        channels = [
            Channel(number, *self._verdict(each for each in segments if each.channel == number))
            for number in range(1, end.channels + 1)
        ]
        # A call is toxic if either side is, however much the other says.
        score, toxic = (
            max((each.score, each.toxic) for each in channels) if channels else self._verdict(segments)
        )
        ordered = sorted(segments, key=attrgetter("start"))
        return Result(end.name, score, toxic, round(end.duration, 3), ordered, channels or None)
