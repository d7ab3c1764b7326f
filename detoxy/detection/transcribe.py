"""Transcribing files, and the sets of a work folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from detoxy.audio.source import Source
from detoxy.datadir.archive import read_index
from detoxy.detection.inputs import Input, Stored
from detoxy.detection.listening import SoundTrack, end_of, tracks_of
from detoxy.detection.results import Unchecked
from detoxy.errors import UserError
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.models.asr import Transcriber
from detoxy.models.decoding import BatchDecoder
from detoxy.parallel import ahead
from detoxy.progress import progress
from detoxy.text.normalise import normalise

# Each takes a few hundred megabytes.
_MOST_FILES_AT_ONCE = 8


@dataclass(frozen=True)
class Transcript:
    # Of each sound track, one after another.
    text: str
    damaged: list[Unchecked]


def _words(recogniser: Transcriber, track: SoundTrack) -> str:
    streams = track.choose_streams(apart=False)
    if len(streams) == 1:
        return recogniser.transcribe(map(streams[0].of, track.blocks()))
    # The sides of a call, turn by turn.
    turns = [
        each for _, passage in track.passages(whole=False) for each in recogniser.recognise([passage])[0]
    ]
    texts = (normalise(each.text, each.language) for each in sorted(turns, key=lambda each: each.start))
    return " ".join(filter(None, texts))


def transcribe_recording(recogniser: Transcriber, recording: Input) -> Transcript:
    tracks = tracks_of(recording)
    texts = dict.fromkeys(_words(recogniser, track) for track in tracks)
    return Transcript(" ".join(filter(None, texts)), end_of(recording, tracks).damage)


def transcribe_files(
    recogniser: Transcriber, files: list[Path]
) -> Iterator[tuple[Path, Transcript | UserError]]:
    """Each file with its words, or with why it could not be read."""
    threads = torch.get_num_threads()
    # A file for each thread is faster than all threads on each file, and hides the decoding of audio.
    workers = min(threads, len(files), _MOST_FILES_AT_ONCE)

    def transcribe(file: Path) -> tuple[Path, Transcript | UserError]:
        torch.set_num_threads(threads // workers)
        try:
            return file, transcribe_recording(recogniser, Stored(str(file), Source(str(file))))
        except UserError as error:
            return file, error

    try:
        yield from ahead(transcribe, files, workers, depth=16 * workers)
    finally:
        torch.set_num_threads(threads)


def transcribe_set(decode: BatchDecoder, dump: Path, parts: Path, shard: Shard) -> None:
    for part, clips in pending_parts(read_index(dump), parts, shard):
        texts = dict(progress(decode(clips), f"{dump.name} {part.stem}", len(clips)))
        write_lines(part, (f"{clip.id} {texts[clip.id]}".rstrip() for clip in clips))
