"""Stage 2's archives of 16 kHz mono clips, and the index that finds a clip in them."""

import hashlib
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.errors import UserError

FULL_SCALE = 32768
MISSING = "missing.tsv"
_IN_MEMORY = 2**22


@dataclass(frozen=True, slots=True)
class Clip:
    """A whole WAV or FLAC file inside an archive."""

    id: str
    samples: int
    archive: Path
    offset: int
    size: int
    checksum: str

    def index_line(self, folder: Path) -> str:
        """What `stream_index` reads back."""
        archive = self.archive.relative_to(folder)
        return f"{self.id} {self.samples} {archive} {self.offset} {self.size} {self.checksum}"

    def read(self) -> Samples:
        with self.archive.open("rb") as stream:
            stream.seek(self.offset)
            samples: Samples = soundfile.read(io.BytesIO(stream.read(self.size)), dtype="float32")[0]
        return samples


def read_index(folder: Path) -> list[Clip]:
    """The clips of `dump/<set>`, sorted by id."""
    if not (clips := list(stream_index(folder))):
        raise UserError(f"no clip of {folder.name} could be read; the reasons are in {folder / MISSING}")
    return clips


def stream_index(folder: Path) -> Iterator[Clip]:
    """An archive is named relative to `folder`, so that a work folder can move."""
    archives: dict[str, Path] = {}
    with (folder / "index").open(encoding="utf-8") as stream:
        for line in stream:
            name, samples, archive, offset, size, checksum = line.split()
            if archive not in archives:
                archives[archive] = folder / archive
            yield Clip(name, int(samples), archives[archive], int(offset), int(size), checksum)


def append_clip(
    archive: BinaryIO, key: str, blocks: Iterable[Samples], coding: str
) -> tuple[int, int, int, str]:
    """Add a 16-bit WAV or FLAC file under `key`, and give its samples, offset, size and checksum.

    If `blocks` raises an error, the archive is left as it was.
    """
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as clip:
        with soundfile.SoundFile(clip, "w", SAMPLE_RATE, 1, "PCM_16", format=coding) as sound:
            samples, digest = 0, hashlib.blake2b(digest_size=8)
            for block in blocks:
                # libsndfile would scale by 32767, which changes 16-bit audio on its way through.
                pcm = np.clip(np.rint(block * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
                sound.write(pcm)
                digest.update(pcm.tobytes())
                samples += len(pcm)
        archive.write(f"{key} ".encode())
        offset = archive.tell()
        clip.seek(0)
        shutil.copyfileobj(clip, archive)
    return samples, offset, archive.tell() - offset, digest.hexdigest()
