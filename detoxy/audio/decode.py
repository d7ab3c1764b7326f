"""The one decoder: any recording, or a span or channel of one, as 16 kHz mono."""

import math
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from detoxy.audio import SAMPLE_RATE, MissingProgram, Samples
from detoxy.audio.mix import mix_down as mix_down
from detoxy.audio.recording import Recording, Unreadable, open_recording
from detoxy.audio.source import Source
from detoxy.audio.unpack import Outputs, command_output, shortened_header, unshortened
from detoxy.errors import UserError

# A header outside these is damaged, and resampling by it could fill the memory.
LOWEST_RATE, HIGHEST_RATE = 1000, 768000


@dataclass(frozen=True)
class Info:
    rate: int
    channels: int
    duration: float
    tracks: int = 1


@dataclass(frozen=True)
class Damage:
    """A stretch that is lost, in seconds on the player's clock."""

    start: float
    end: float


def read(source: Source) -> Samples:
    return np.concatenate(list(blocks(source)))


def measure(source: Source) -> float:
    """Decode all of `source` in constant memory, and give its length in seconds."""
    return sum(map(len, blocks(source))) / SAMPLE_RATE


def blocks(source: Source, outputs: Outputs | None = None) -> Iterator[Samples]:
    """What `read` gives, a few seconds at a time. A span that passes the end stops there."""
    for block in play(source, outputs):
        if not isinstance(block, Damage):
            yield mix_down(block)


def play(source: Source, outputs: Outputs | None = None) -> Iterator[Samples | Damage]:
    """One track at 16 kHz, as blocks of shape (time, channel) that follow the player's clock."""
    with _reasons(source), _open(source, outputs) as recording:
        if not LOWEST_RATE <= recording.rate <= HIGHEST_RATE:
            raise Unreadable(f"claims a rate of {recording.rate} Hz")
        empty = True
        for block in resample(_span(recording, source), recording.rate, SAMPLE_RATE):
            if len(block):
                empty = False
                yield block
        if empty:
            end = "its end" if source.end is None else f"{source.end:g} s"
            span = f" from {source.start:g} s to {end}" if source.start or source.end is not None else ""
            raise Unreadable(f"holds no samples{span}")


def probe(location: str) -> Info:
    """A file's own rate, channels and length, from its header. For a lossy file the length is approximate."""
    with _reasons(Source(location)):
        path = _regular_file(location)
        if header := shortened_header(path):
            try:
                rate = int(float(header["sample_rate"]))
                return Info(rate, int(header["channel_count"]), int(header["sample_count"]) / rate)
            except (KeyError, ValueError, ZeroDivisionError) as error:
                raise Unreadable("has a damaged SPHERE header") from error
        with open_recording(path) as recording:
            duration = recording.duration or sum(map(len, recording.blocks_from(0))) / recording.rate
            return Info(recording.rate, recording.channels, duration, recording.tracks)


def describe(source: Source, outputs: Outputs | None = None) -> Info:
    """`probe` for any source, without reading on: the duration is 0 if the header gives none."""
    with _reasons(source), _open(source, outputs) as recording:
        return Info(recording.rate, recording.channels, recording.duration or 0.0, recording.tracks)


def holds_sound(path: Path) -> bool:
    """Whether a file is a recording, by its content. One that may not be looked into could be."""
    try:
        with _open(Source(str(path))):
            return True
    except (PermissionError, MissingProgram):
        return True
    except (Unreadable, OSError):
        return False


def resample(stream: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    if rate == new_rate:
        yield from stream
        return
    resampler = None
    for block in stream:
        resampler = resampler or soxr.ResampleStream(rate, new_rate, math.prod(block.shape[1:]))
        yield resampler.resample_chunk(block)
    if resampler:
        yield resampler.resample_chunk(block[:0], last=True)


@contextmanager
def _reasons(source: Source) -> Iterator[None]:
    name = f"the command `{source.location}`" if source.is_command else source.location
    try:
        yield
    except Unreadable as error:
        raise UserError(f"{name} {error}") from error
    except (FileNotFoundError, NotADirectoryError) as error:
        raise UserError(f"{name} does not exist") from error
    except OSError as error:
        raise UserError(f"{name} cannot be read ({error.strerror})") from error


def _regular_file(location: str) -> Path:
    status = os.stat(location)
    if stat.S_ISDIR(status.st_mode):
        # A folder that a search could not list says why.
        os.scandir(location).close()
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is not a file")
    if not status.st_size:
        raise Unreadable("is empty")
    # Absolute, so that no program takes it for an option, a URL or standard input.
    return Path(location).absolute()


@contextmanager
def _open(source: Source, outputs: Outputs | None = None) -> Iterator[Recording]:
    unpacked = None
    if source.is_command and outputs:
        path = outputs.of(source.location)
    elif source.is_command:
        unpacked = command_output(source.location)
    elif header := shortened_header(path := _regular_file(source.location)):
        unpacked = unshortened(path, header["sample_coding"])
    with open_recording(
        Path(f"/dev/fd/{unpacked.fileno()}") if unpacked else path, source.track
    ) as recording:
        yield recording


def _span(recording: Recording, source: Source) -> Iterator[Samples]:
    # In a Kaldi directory, side B is often a mono file or command that has picked the channel already.
    channel = 0 if recording.channels == 1 else source.channel
    if channel is not None and channel >= recording.channels:
        raise Unreadable(f"has {recording.channels} channels, and so no channel {channel + 1}")
    first = max(round(source.start * recording.rate), 0)
    left = None if source.end is None else max(round(source.end * recording.rate) - first, 0)
    for block in recording.blocks_from(first):
        kept = block[:left] if channel is None else np.ascontiguousarray(block[:left, channel : channel + 1])
        if not np.isfinite(kept).all():
            raise Unreadable("holds samples that are not numbers")
        yield kept
        if left is not None and not (left := left - len(kept)):
            return
