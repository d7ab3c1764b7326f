"""An open file of sound, at its own rate and with all its channels.

libsndfile reads the lossless formats, because it opens them quickly and seeks to the sample. FFmpeg
reads the rest, MP3 included, whose length libsndfile only estimates.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile

from detoxy.audio import Samples
from detoxy.audio.container import TrackDecoder, open_track
from detoxy.audio.damage import CUT_OFF, GLITCH_SECONDS, Damage, Unreadable
from detoxy.audio.frames import BLOCK, dropping
from detoxy.audio.mix import mix_down
from detoxy.audio.resampling import HIGHEST_RATE, LOWEST_RATE, resample_around
from detoxy.audio.window import Part, Window

_LOSSLESS = (b"RIFF", b"RIFX", b"RF64", b"fLaC", b"NIST", b"FORM", b"caff")
_UNKNOWN_LENGTH = 2**62


class _Lossless:
    tracks = 1

    def __init__(self, sound: Any, file: Window) -> None:
        self.sound, self.file = sound, file
        self.rate, self.channels = int(sound.samplerate), int(sound.channels)
        self.duration: float = sound.frames / self.rate

    def blocks_from(self, first: int) -> Iterator[Samples | Damage]:
        try:
            if first < self.sound.frames:
                self.sound.seek(first)
                while len(block := self.sound.read(BLOCK, dtype="float32", always_2d=True)):
                    first += len(block)
                    yield block
        except soundfile.LibsndfileError:
            if self.sound.format != "FLAC":
                yield Damage(first / self.rate, max(self.duration, first / self.rate))
                return
        if first < self.sound.frames and self.sound.format == "FLAC":
            # libsndfile stops at the first damage, and FFmpeg finds the frames after it.
            with open_track(self.file, 0) as track:
                yield from track.blocks_from(first)
        elif (lost := self.file.part.missing_seconds(self.duration)) > GLITCH_SECONDS:
            yield Damage(self.duration, self.duration + lost, CUT_OFF)


class Recording:
    """The parts of a file as one, with the rate and the channels of the first."""

    def __init__(
        self, path: Path, parts: Sequence[Part], track: int | None, head: _Lossless | TrackDecoder
    ) -> None:
        self.path, self.parts, self.track, self.head = path, parts, track, head
        self.rate, self.channels, self.tracks = head.rate, head.channels, head.tracks

    @property
    def duration(self) -> float | None:
        """As the headers give it, if they do."""
        seconds = self.head.duration
        for part in self.parts[1:]:
            with suppress(Unreadable), _open_part(self.path, part, self.track) as reader:
                seconds = seconds and reader.duration and seconds + reader.duration
        return seconds

    def blocks_from(self, first: int) -> Iterator[Samples | Damage]:
        """Blocks of shape (time, channel), from a sample to the end, and what is lost. To be called once."""
        start = 0
        for index, part in enumerate(self.parts):
            if first > start and index < len(self.parts) - 1:
                length = _length(self.path, self.head.file.stamp, part, self.track, self.rate)
                if first >= start + length:
                    start += length
                    continue
            offset, skipped = start / self.rate, max(first - start, 0)
            start += skipped
            for block in self._later(part, skipped) if index else self.head.blocks_from(skipped):
                if isinstance(block, Damage):
                    yield replace(block, start=block.start + offset, end=block.end + offset)
                else:
                    start += len(block)
                    yield self._with_channels(block)

    def _later(self, part: Part, first: int) -> Iterator[Samples | Damage]:
        try:
            with _open_part(self.path, part, self.track) as reader:
                yield from _at_rate(reader, self.rate, first)
        except Unreadable:
            yield Damage(first / self.rate, first / self.rate)

    def _with_channels(self, block: Samples) -> Samples:
        if block.shape[1] == self.channels:
            return block
        return np.repeat(mix_down(block, self.rate)[:, None], self.channels, axis=1)


@contextmanager
def open_recording(path: Path, parts: Sequence[Part], track: int | None = None) -> Iterator[Recording]:
    if not parts:
        raise Unreadable("holds no samples")
    with _open_part(path, parts[0], track) as head:
        yield Recording(path, parts, track, head)


@contextmanager
def _open_part(path: Path, part: Part, track: int | None) -> Iterator[_Lossless | TrackDecoder]:
    try:
        with Window(path, part) as file:
            sound = _open_lossless(file)
            with sound if sound is not None else open_track(file, track) as opened:
                reader = opened if sound is None else _Lossless(sound, file)
                if not LOWEST_RATE <= reader.rate <= HIGHEST_RATE:
                    raise Unreadable(f"claims a rate of {reader.rate} Hz")
                yield reader
    except av.FFmpegError as error:
        raise Unreadable(f"is damaged, or is not audio ({error.strerror})") from error


def _open_lossless(file: Window) -> Any:
    if file.at(0, 4) not in _LOSSLESS:
        return None
    try:
        sound = soundfile.SoundFile(bytes(file.path) if file.is_whole else file, "r")
    except soundfile.LibsndfileError:
        return None
    # A header that was written to a pipe may give no length. FFmpeg then reads to the end.
    if 0 < sound.frames < _UNKNOWN_LENGTH and sound.seekable():
        return sound
    sound.close()
    return None


def _at_rate(reader: _Lossless | TrackDecoder, rate: int, first: int) -> Iterable[Samples | Damage]:
    if reader.rate == rate:
        return reader.blocks_from(first)
    # A whole second has a whole number of samples at either rate.
    seconds, rest = divmod(first, rate)
    return dropping(resample_around(reader.blocks_from(seconds * reader.rate), reader.rate, rate), rest)


@lru_cache(maxsize=2**14)
def _length(path: Path, stamp: tuple[int, ...], part: Part, track: int | None, rate: int) -> int:
    """How many samples a part plays. Only decoding tells that of a lossy one."""
    with suppress(Unreadable), _open_part(path, part, track) as reader:
        if isinstance(reader, _Lossless) and reader.rate == rate and reader.sound.format != "FLAC":
            return int(reader.sound.frames)
        return sum(len(block) for block in _at_rate(reader, rate, 0) if not isinstance(block, Damage))
    return 0
