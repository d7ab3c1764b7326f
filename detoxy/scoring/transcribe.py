"""Transcribing files, and the sets of a work folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from detoxy.audio.source import Source
from detoxy.datadir.archive import read_index
from detoxy.errors import UserError
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.models.asr import Asr
from detoxy.parallel import ahead
from detoxy.progress import progress
from detoxy.scoring.inputs import Input, Stored
from detoxy.scoring.listening import end_of, tracks_of
from detoxy.scoring.results import Unchecked

# Each takes a few hundred megabytes.
_MOST_FILES_AT_ONCE = 8


@dataclass(frozen=True)
class Transcript:
    # Of each sound track, and of each channel with speech of its own, one after another.
    text: str
    damaged: list[Unchecked]


def transcribe_recording(recogniser: Asr, recording: Input) -> Transcript:
    tracks = tracks_of(recording)
    texts = [
        recogniser.transcribe(map(stream.of, track.blocks()))
        for track in tracks
        for stream in track.choose_streams(apart=False)
    ]
    return Transcript(" ".join(dict.fromkeys(filter(None, texts))), end_of(recording, tracks).damage)


def transcribe_files(recogniser: Asr, files: list[Path]) -> Iterator[tuple[Path, Transcript | UserError]]:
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


def transcribe_set(recogniser: Asr, dump: Path, parts: Path, shard: Shard) -> None:
    for part, clips in pending_parts(read_index(dump), parts, shard):
        lines = (f"{clip.id} {recogniser.transcribe([clip.read()])}".rstrip() for clip in clips)
        write_lines(part, progress(lines, f"{dump.name} {part.stem}", len(clips)))
