"""Stage 2's archives of 16 kHz mono clips, and the index that finds a clip in them."""

import io
from dataclasses import dataclass
from pathlib import Path

import soundfile

from detoxy.audio import Samples


@dataclass(frozen=True, slots=True)
class Clip:
    """A whole WAV or FLAC file inside an archive."""

    id: str
    samples: int
    archive: Path
    offset: int
    size: int
    checksum: str

    def read(self) -> Samples:
        with self.archive.open("rb") as stream:
            stream.seek(self.offset)
            samples: Samples = soundfile.read(io.BytesIO(stream.read(self.size)), dtype="float32")[0]
        return samples


def read_index(folder: Path) -> list[Clip]:
    """The clips of `dump/<set>`, sorted by id. An archive is named relative to that folder."""
    archives: dict[str, Path] = {}
    clips = []
    with (folder / "index").open(encoding="utf-8") as stream:
        for line in stream:
            name, samples, archive, offset, size, checksum = line.split()
            if archive not in archives:
                archives[archive] = folder / archive
            clips.append(Clip(name, int(samples), archives[archive], int(offset), int(size), checksum))
    return clips
