"""A copy of an audio or video file with stretches of its sound covered, in constant memory.

A sound track with something to cover is decoded as it was for scoring, on the same clock, and encoded again.
Every other stream is copied packet by packet.
"""

import heapq
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from detoxy.audio import decode
from detoxy.audio.container import FFMPEG_OPTIONS, TrackDecoder
from detoxy.audio.cover import Cover, covered
from detoxy.audio.damage import Damage
from detoxy.audio.recording import Recording
from detoxy.audio.search import SUFFIXES
from detoxy.audio.source import Source
from detoxy.errors import UserError
from detoxy.files import atomic, move_aside

# FFmpeg's own encoders of these are missing or experimental.
_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus", "vorbis": "libvorbis"}
# For a track whose own coding cannot be written, the first that the container takes.
_FALLBACKS = ("libopus", "aac", "ac3", "flac", "pcm_s16le")
# For each channel, where the source does not say or is lossless.
_BIT_RATE, _HIGHEST_BIT_RATE = 64000, 192000
# Over 4 GB a WAV file needs a header of another kind.
_OPTIONS = {"wav": {"rf64": "auto"}}
# Their picture is only a cover.
_SOUND_ONLY = (
    ".mp3",
    ".flac",
    ".m4a",
    ".m4b",
    ".m4r",
    ".aif",
    ".aiff",
    ".aifc",
    ".ogg",
    ".oga",
    ".wma",
    ".mka",
)
_REFUSALS = (av.FFmpegError, ValueError)


def _in_memory(name: str) -> Any:
    """A container of the kind that a file of this name would be."""
    file: Any = io.BytesIO()
    file.name = name
    return av.open(file, "w")


def _like(stream: Any, model: Any) -> Any:
    stream.metadata.update(model.metadata)
    stream.disposition = model.disposition
    return stream


def _add_copy(output: Any, stream: Any) -> Any:
    return _like(output.add_stream_from_template(stream, opaque=True), stream)


def _layout(recording: Recording) -> str:
    """Encoders refuse channels that have no names, so they get the usual ones."""
    own = recording.head.layout.name if isinstance(recording.head, TrackDecoder) else "channels"
    with suppress(ValueError):
        return av.AudioLayout(f"{recording.channels}c").name if "channels" in own else own
    return f"{recording.channels} channels"


def _add_sound(output: Any, name: str, recording: Recording, model: Any, own_rate: bool) -> Any:
    codec: Any = av.Codec(name, "w")
    rates = sorted(codec.audio_rates or [recording.rate])
    rate = next((each for each in rates if each >= recording.rate), rates[-1])
    stream = output.add_stream(name, rate=rate, layout=_layout(recording))
    if model is not None:
        # So that 24 bits stay 24 bits.
        if model.format and model.format.name in [each.name for each in codec.audio_formats]:
            stream.format = model.format.name
        _like(stream, model)
    if own_rate:
        known = model.bit_rate if model is not None and model.codec_context.codec.lossy else None
        stream.bit_rate = min(known or _BIT_RATE * recording.channels, _HIGHEST_BIT_RATE * recording.channels)
    return stream


def _encoded(recording: Recording, covers: Sequence[Cover], stream: Any) -> Iterator[Any]:
    position, layout = 0, _layout(recording)
    for block in recording.blocks_from(0):
        if isinstance(block, Damage) or not len(block):
            continue
        sound = covered(np.nan_to_num(block, posinf=0, neginf=0), position, recording.rate, covers)
        frame = av.AudioFrame.from_ndarray(sound.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.time_base, frame.pts = recording.rate, Fraction(1, recording.rate), position
        position += len(block)
        yield from stream.encode(frame)
    yield from stream.encode(None)


def _copied(source: Any, streams: dict[int, Any], origin: float) -> Iterator[Any]:
    """The packets of some streams, on a clock that starts with the player's."""
    for packet in source.demux([source.streams[index] for index in streams]) if streams else ():
        if packet.size:
            shift = round(origin / packet.time_base)
            packet.pts, packet.dts = (
                None if each is None else each - shift for each in (packet.pts, packet.dts)
            )
            packet.stream = streams[packet.stream.index]
            yield packet


def _timed(packets: Iterable[Any]) -> Iterator[tuple[float, Any]]:
    time = -np.inf
    for packet in packets:
        time = time if packet.dts is None else float(packet.dts * packet.time_base)
        yield time, packet


class Copy:
    """Making one raises a UserError for whatever would stand in the way of `write`."""

    def __init__(self, source: Path, target: Path) -> None:
        self.source, self.target, self.suffix = source, target, target.suffix.lower()
        self.is_alike = self.suffix == source.suffix.lower()
        self.tracks = decode.describe(Source(str(source))).tracks
        if target.is_dir():
            raise UserError(
                f"{target} is a folder; expected the name of the copy, such as {target / source.name}"
            )
        if target.exists() and (not target.is_file() or target.samefile(source)):
            raise UserError(
                f"{target} is the input or no ordinary file, and is never overwritten; name a new file"
            )
        try:
            if self.suffix not in SUFFIXES:
                raise ValueError(self.suffix)
            self.format = _in_memory(f"copy{self.suffix}").format.name
        except ValueError as error:
            kinds = ".wav, .flac, .mp3, .m4a, .mp4 or .mkv"
            raise UserError(f"{target} is of no kind that can be written; end its name in {kinds}") from error
        with self._opened() as (container, recordings), self._refusal(), self._trial() as trial:
            self._add_streams(trial, container, recordings, set(range(self.tracks)), [])
            trial.start_encoding()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise UserError(f"cannot write into {target.parent} ({error.strerror})") from error

    @contextmanager
    def _refusal(self) -> Iterator[None]:
        try:
            yield
        except _REFUSALS as error:
            reason = getattr(error, "strerror", None) or error
            raise UserError(
                f"{self.source} cannot be copied as {self.suffix} ({reason}); .mkv holds nearly anything"
            ) from error

    @contextmanager
    def _trial(self) -> Iterator[Any]:
        container = _in_memory(f"copy{self.suffix}")
        try:
            yield container
        finally:
            # Some kinds of file cannot be ended with nothing in them.
            with suppress(*_REFUSALS):
                container.close()

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, list[Recording]]]:
        """The container is None for sound that only libsndfile or an unpacker reads."""
        with ExitStack() as stack:
            container = None
            with suppress(av.FFmpegError):
                name = f"file:{self.source.absolute()}"
                container = stack.enter_context(
                    av.open(name, container_options=FFMPEG_OPTIONS, metadata_errors="ignore")
                )
            sources = (Source(str(self.source), track=track) for track in range(self.tracks))
            yield container, [stack.enter_context(decode.opened(each)) for each in sources]

    def _holds(self, stream: Any) -> bool:
        with suppress(*_REFUSALS), self._trial() as trial:
            if stream.type != "audio" and trial.default_audio_codec != "none":
                with suppress(*_REFUSALS):
                    trial.add_stream(trial.default_audio_codec, rate=48000)
            _add_copy(trial, stream)
            trial.start_encoding()
            return True
        return False

    def _encoder(self, recording: Recording, model: Any, usual: str) -> tuple[str, bool]:
        """The name of one that works, and whether it takes the track's own bit rate."""
        own = [model.codec_context.codec.canonical_name] if model is not None and model.codec_context else []
        names = [*own, usual] if self.is_alike else [usual, *own]
        for name in (_ENCODERS.get(each, each) for each in (*names, *_FALLBACKS)):
            for own_rate in (True, False):
                with suppress(*_REFUSALS), self._trial() as trial:
                    _add_sound(trial, name, recording, model, own_rate)
                    trial.start_encoding()
                    return name, own_rate
        raise ValueError(f"it takes no sound of {recording.channels} channels at {recording.rate} Hz")

    def _add_streams(
        self, output: Any, container: Any, recordings: list[Recording], changed: set[int], notes: list[str]
    ) -> tuple[dict[int, Any], dict[int, Any]]:
        """In the source's order. Gives those to encode by their track, and those to copy by their index."""
        encoded, copied, tracks = {}, {}, iter(enumerate(recordings))
        streams: list[Any] = list(container.streams) if container else [None]
        for stream in streams:
            if not container or stream.type == "audio":
                track, recording = next(tracks)
                is_whole = len(recording.parts) == 1 and isinstance(recording.head, TrackDecoder)
                if track in changed or not (is_whole and self.is_alike and self._holds(stream)):
                    name, own_rate = self._encoder(recording, stream, output.default_audio_codec)
                    encoded[track] = _add_sound(output, name, recording, stream, own_rate)
                    continue
            elif stream.type == "video" and not stream.disposition & av.stream.Disposition.attached_pic:
                if output.default_video_codec == "none" or (self.suffix in _SOUND_ONLY and not self.is_alike):
                    notes.append(f"The picture is left out, since {self.suffix} is for sound.")
                    continue
                if len(recordings[0].parts) > 1:
                    raise UserError(f"{self.source} is several videos joined end to end; redact each of them")
            elif stream.type == "data" and stream.name == "bin_data" and container.chapters():
                # An MP4's chapters, which are written anew.
                continue
            elif not self._holds(stream):
                notes.append(
                    f"Stream {stream.index} ({stream.type}) is left out, since {self.suffix} cannot hold it."
                )
                continue
            copied[stream.index] = _add_copy(output, stream)
        return encoded, copied

    def _rewrite(self, path: Path, covers: Sequence[Cover], is_intact: bool, notes: list[str]) -> None:
        with (
            self._opened() as (container, recordings),
            av.open(
                f"file:{path.absolute()}", "w", self.format, container_options=_OPTIONS.get(self.format)
            ) as output,
        ):
            own = [
                [each for each in covers if each.track in (None, track + 1)] for track in range(self.tracks)
            ]
            # What did not decode was not heard, and must not be passed on to a better decoder.
            changed = {track for track in range(self.tracks) if own[track] or not is_intact}
            encoded, copied = self._add_streams(output, container, recordings, changed, notes)
            if container:
                output.metadata.update(container.metadata)
                output.set_chapters(container.chapters())
            output.start_encoding()
            heads = [each.head for each in recordings if isinstance(each.head, TrackDecoder)]
            sources = [_encoded(recordings[track], own[track], stream) for track, stream in encoded.items()]
            sources.append(_copied(container, copied, min((each.origin for each in heads), default=0.0)))
            for _, packet in heapq.merge(*map(_timed, sources), key=lambda pair: pair[0]):
                output.mux(packet)

    def write(self, covers: Sequence[Cover], is_intact: bool = True) -> list[str]:
        """Gives what the user should be told."""
        with self._opened() as (container, _):
            has_subtitles = bool(container and container.streams.subtitles)
        notes = ["Subtitles are not checked or changed."] * has_subtitles
        with self._refusal(), atomic(self.target) as scratch:
            if self.is_alike and is_intact and not covers:
                shutil.copyfile(self.source, scratch)
            else:
                self._rewrite(scratch, covers, is_intact, notes)
            if os.path.lexists(self.target):
                notes.append(f"What was at {self.target} is now {move_aside(self.target)}.")
        return notes
