"""The recordings to score: files, folders, a wav.scp, standard input and arrays."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from numpy.typing import ArrayLike

from detoxy.audio import SAMPLE_RATE, Samples, decode
from detoxy.audio.decode import HIGHEST_RATE, LOWEST_RATE, Damage, Info
from detoxy.audio.search import find_audio
from detoxy.audio.source import Source
from detoxy.datadir.tables import parse_location, read_parsed
from detoxy.errors import UserError

STANDARD_INPUT = "-"
_MOST_CHANNELS = 64
_BLOCK = 65536


class Input(Protocol):
    """The methods raise a UserError that says why it cannot be read."""

    @property
    def name(self) -> str: ...

    @property
    def start(self) -> float:
        """Where the span starts in its recording."""

    def describe(self, track: int | None = None) -> Info: ...

    def play(self, track: int | None) -> Iterator[Samples | Damage]:
        """A sound track, counted from 0, as `decode.play` gives it."""

    def blocks(self, channel: int | None) -> Iterator[Samples]:
        """One channel, counted from 0, or the mix of all, at 16 kHz."""


@dataclass(frozen=True)
class Stored:
    name: str
    source: Source
    # For the copy of a pipe: what messages call it.
    title: str | None = None

    @contextmanager
    def _titled(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(
                str(error).replace(self.source.location, self.title or self.source.location)
            ) from error

    @property
    def start(self) -> float:
        return self.source.start

    def describe(self, track: int | None = None) -> Info:
        with self._titled():
            return decode.describe(replace(self.source, track=track))

    def play(self, track: int | None) -> Iterator[Samples | Damage]:
        with self._titled():
            yield from decode.play(replace(self.source, track=track))

    def blocks(self, channel: int | None) -> Iterator[Samples]:
        with self._titled():
            yield from decode.blocks(replace(self.source, channel=channel))


@dataclass(frozen=True)
class Refused:
    """A path that gave no recordings. It takes its turn among the others, as a bad file does."""

    name: str
    reason: str
    start = 0.0

    def describe(self, track: int | None = None) -> Info:
        raise UserError(self.reason)

    def play(self, track: int | None) -> Iterator[Samples | Damage]:
        raise UserError(self.reason)

    def blocks(self, channel: int | None) -> Iterator[Samples]:
        raise UserError(self.reason)


class Array:
    name = "array"
    start = 0.0

    def __init__(self, samples: ArrayLike, rate: int) -> None:
        array = np.asarray(samples)
        if array.dtype.kind not in "if" or array.ndim not in (1, 2) or not array.size:
            raise UserError(
                f"expected a path, or floats or signed integers in one or two dimensions, "
                f"not {array.dtype} of shape {array.shape}"
            )
        # soundfile puts time first, and torchaudio and librosa put it last.
        array = array.reshape(len(array), -1)
        self.samples, self.rate = array.T if array.shape[1] > len(array) else array, rate
        if self.samples.shape[1] > _MOST_CHANNELS:
            raise UserError(
                f"an array of shape {array.shape} has over {_MOST_CHANNELS} channels; expected sound"
            )
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise UserError(f"the rate is {rate}; expected samples a second, such as 16000")
        if not np.isfinite(peak := np.maximum(float(array.max()), -float(array.min()))):
            raise UserError("the array holds samples that are not numbers")
        # A list of integers, or integers cast to floats, has only its own peak to say what full scale is.
        is_pcm = array.dtype in (np.int8, np.int16)
        self.full_scale = np.float32(-np.iinfo(array.dtype).min if is_pcm else max(peak, 1))

    def describe(self, track: int | None = None) -> Info:
        return Info(self.rate, self.samples.shape[1], len(self.samples) / self.rate)

    def play(self, track: int | None) -> Iterator[Samples | Damage]:
        runs = (self.samples[start : start + _BLOCK] for start in range(0, len(self.samples), _BLOCK))
        scaled = (np.ascontiguousarray(run, np.float32) / self.full_scale for run in runs)
        return filter(len, decode.resample(scaled, self.rate, SAMPLE_RATE))

    def blocks(self, channel: int | None) -> Iterator[Samples]:
        chosen = self.samples if channel is None else self.samples[:, channel : channel + 1]
        runs = (chosen[start : start + _BLOCK] for start in range(0, len(chosen), _BLOCK))
        mono = (run.astype(np.float32).mean(1) / self.full_scale for run in runs)
        return decode.resample(mono, self.rate, SAMPLE_RATE)


def _copied(stream: BinaryIO, name: str, title: str, stack: ExitStack) -> Stored:
    # Many formats cannot be decoded without seeking, and each channel and the page read it once more.
    copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="detoxy-"))  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.flush()
    return Stored(name, Source(copy.name), title)


def _listed(path: Path) -> list[Input]:
    if not (sources := read_parsed(path, partial(parse_location, path.parent))):
        raise UserError(f"{path} lists no recordings")
    return [Stored(key, source) for key, source in sources.items()]


def _expanded(name: str, stack: ExitStack) -> list[Input]:
    path = Path(name)
    if not name:
        raise UserError("a path is empty")
    if name == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise UserError("standard input is a terminal; name a file or a folder, or pipe a recording in")
        return [_copied(sys.stdin.buffer, name, "standard input", stack)]
    if path.is_fifo():
        with path.open("rb") as pipe:
            return [_copied(pipe, name, name, stack)]
    if path.is_dir():
        # Its wav.scp is not read unasked, because it may hold commands.
        if not (files := find_audio([path])):
            hint = f"; to score what it lists, name {path / 'wav.scp'}" if (path / "wav.scp").exists() else ""
            raise UserError(f"{name} holds no audio or video file{hint}")
        return [Stored(str(file), Source(str(file))) for file in files]
    return _listed(path) if path.suffix.lower() == ".scp" else [Stored(name, Source(name))]


@contextmanager
def find_inputs(paths: Iterable[str | os.PathLike[str]]) -> Iterator[list[Input]]:
    """The recordings that the paths stand for, in order and each once."""
    with ExitStack() as stack:
        found: list[Input] = []
        for name in dict.fromkeys(os.fspath(path) for path in paths):
            try:
                found += _expanded(name, stack)
            except UserError as error:
                found.append(Refused(name, str(error)))
            except OSError as error:
                found.append(Refused(name, f"{error.filename or name} cannot be read ({error.strerror})"))
        yield list(dict.fromkeys(found))
