"""An open file of sound, at its own rate and with all its channels.

libsndfile reads the lossless formats, because it opens them quickly and seeks to the sample. FFmpeg
reads the rest, MP3 included, whose length libsndfile only estimates.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile

from detoxy.audio import Samples

_BLOCK = 65536
_LOSSLESS = (b"RIFF", b"RIFX", b"RF64", b"fLaC", b"NIST", b"FORM", b"caff")
_UNKNOWN_LENGTH = 2**62
# A lossy decoder needs earlier packets before its output is right.
_RUN_UP_SECONDS = 1
# Sound files in good order have a few, such as a tag between two joined MP3s or a last frame cut short.
_BAD_PACKETS = 5
# Only formats that hold their own sound: a playlist could name any other file or address.
_FFMPEG_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "mxf,nistsphere,ogg,w64,wav,wv",
}


class Unreadable(Exception):
    """Why a recording cannot be read, without its name."""


@dataclass(frozen=True)
class Recording:
    rate: int
    channels: int
    tracks: int
    # As the header gives it, if it does.
    duration: float | None
    # Blocks of shape (time, channel), from the given sample to the end. To be called once.
    blocks_from: Callable[[int], Iterator[Samples]]


@contextmanager
def open_recording(path: Path, track: int | None = None) -> Iterator[Recording]:
    try:
        if sound := _open_lossless(path):
            with sound:
                duration = sound.frames / sound.samplerate
                yield Recording(
                    sound.samplerate, sound.channels, 1, duration, partial(_lossless_blocks, sound)
                )
        else:
            with _open_container(path) as container:
                yield _describe(container, path, track or 0)
    except soundfile.LibsndfileError as error:
        raise Unreadable(f"is damaged ({error.error_string.rstrip('.')})") from error
    except av.FFmpegError as error:
        raise Unreadable(f"is damaged, or is not audio ({error.strerror})") from error


def _open_lossless(path: Path) -> Any:
    with path.open("rb") as stream:
        if stream.read(4) not in _LOSSLESS:
            return None
    try:
        sound = soundfile.SoundFile(bytes(path))
    except soundfile.LibsndfileError:
        return None
    # A header that was written to a pipe may give no length. FFmpeg then reads to the end.
    if 0 < sound.frames < _UNKNOWN_LENGTH and sound.seekable():
        return sound
    sound.close()
    return None


def _lossless_blocks(sound: Any, first: int) -> Iterator[Samples]:
    if first < sound.frames:
        sound.seek(first)
        while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
            yield block


def _open_container(path: Path) -> Any:
    return av.open(f"file:{path}", container_options=_FFMPEG_OPTIONS, metadata_errors="ignore")


def _describe(container: Any, path: Path, track: int) -> Recording:
    if not container.streams.audio:
        raise Unreadable("has no sound track")
    stream = container.streams.audio[track]
    frames = _frames(container, track)
    # Only a decoded frame gives the true rate: HE-AAC doubles the one in its header.
    if (head := next(frames, None)) is None:
        raise Unreadable("holds no samples")
    duration = container.duration / av.time_base if container.duration else None
    if stream.duration:
        duration = float(stream.duration * stream.time_base)

    def blocks_from(first: int) -> Iterator[Samples]:
        target = first / head.sample_rate - _RUN_UP_SECONDS
        if target <= 0 or head.pts is None:
            yield from _drop(_arrays(chain([head], frames), head), first)
            return
        container.seek(head.pts + int(target / stream.time_base), stream=stream)
        later = _frames(container, track)
        landed = next(later, None)
        if landed is not None and landed.pts is not None:
            position = round((landed.pts - head.pts) * stream.time_base * head.sample_rate)
            if position <= first:
                yield from _drop(_arrays(chain([landed], later), head), first - position)
                return
        # A video is sought by its key frames, and a stream with no index may be overshot.
        with _open_container(path) as again:
            yield from _drop(_arrays(_frames(again, track), head), first)

    return Recording(
        head.sample_rate, head.layout.nb_channels, len(container.streams.audio), duration, blocks_from
    )


def _frames(container: Any, track: int) -> Iterator[Any]:
    bad = 0
    for packet in container.demux(audio=track):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if (bad := bad + 1) > _BAD_PACKETS:
                raise


def _joined(frames: Iterator[Any]) -> Iterator[Any]:
    """Frames of one shape, as blocks. A frame lasts milliseconds, too little to pay for its handling."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= _BLOCK:
            yield queue.read()
    if queue.samples:
        yield queue.read()


def _arrays(frames: Iterator[Any], head: Any) -> Iterator[Samples]:
    """Frames as floats with the rate and channels of `head`: a broadcast may change them midway."""
    for _, run in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        converter = av.AudioResampler("flt", head.layout, head.sample_rate)
        for block in _joined(run):
            for converted in converter.resample(block):
                yield np.asarray(converted.to_ndarray(), np.float32).reshape(-1, head.layout.nb_channels)


def _drop(blocks: Iterator[Samples], count: int) -> Iterator[Samples]:
    for block in blocks:
        if count < len(block):
            yield block[max(count, 0) :]
        count -= len(block)
