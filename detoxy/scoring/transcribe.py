"""Transcribing files, and the sets of a work folder."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.audio.decode import blocks
from detoxy.audio.source import Source
from detoxy.datadir.archive import read_index
from detoxy.errors import UserError
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.models.ctc import Recogniser
from detoxy.progress import progress


def transcribe_files(recogniser: Recogniser, files: list[Path]) -> Iterator[tuple[Path, str | UserError]]:
    """Each file with its words, or with why it could not be read."""
    for file in files:
        try:
            yield file, recogniser.transcribe(blocks(Source(str(file))))
        except UserError as error:
            yield file, error


def transcribe_set(recogniser: Recogniser, dump: Path, parts: Path, shard: Shard) -> None:
    for part, clips in pending_parts(read_index(dump), parts, shard):
        lines = (f"{clip.id} {recogniser.transcribe([clip.read()])}".rstrip() for clip in clips)
        write_lines(part, progress(lines, f"{dump.name} {part.stem}", len(clips)))
