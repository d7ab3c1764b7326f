"""Stage 2: archives of degraded copies, to train on or to test with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detoxy.audio.degrade import CONDITIONS, Degradation
from detoxy.config.schema import Augment
from detoxy.datadir.archive import Clip, append_clip, read_index
from detoxy.datadir.copies import KINDS, copy_id
from detoxy.datadir.directory import read_labels
from detoxy.files import Shard, atomic, pending_parts, write_lines
from detoxy.preparation.sampling import cap, draw
from detoxy.progress import progress

Choice = Callable[[str, np.random.Generator], Degradation]


@dataclass(frozen=True)
class _Candidate:
    id: str
    label: int


def _write(
    clips: Sequence[Clip], kinds: Sequence[str], choose: Choice, out: Path, seed: int, shard: Shard
) -> None:
    copies = sorted((copy_id(kind, clip.id), kind, at) for kind in kinds for at, clip in enumerate(clips))
    for part, some in pending_parts(copies, out / "parts", shard):
        archive, index = out / "audio" / f"{part.stem}.ark", []
        with atomic(archive) as scratch, scratch.open("wb") as stream:
            for key, kind, at in progress(some, archive.name, len(some)):
                # From the id, so that a copy depends neither on the other clips nor on the number of jobs.
                random = np.random.default_rng(int(draw(seed, "degrade", key) * 2**48))
                sound = choose(kind, random)(clips[at].read(), random)
                samples, offset, size, checksum = append_clip(stream, key, [sound], "WAV")
                index.append(Clip(key, samples, archive, offset, size, checksum).index_line(out))
        write_lines(part, index)


def augment(config: Augment, dump: Path, out: Path, seed: int, shard: Shard) -> None:
    kinds = [f"copy{number + 1}" for number in range(config.copies)]
    _write(
        read_index(dump), kinds, lambda _, random: Degradation.draw(config.effects, random), out, seed, shard
    )


def under_conditions(data: Path, dump: Path, out: Path, rows: int, seed: int, shard: Shard) -> None:
    """The same stratified sample of a labelled set under each condition."""
    clips, labels = {clip.id: clip for clip in read_index(dump)}, read_labels(data)
    sample = cap([_Candidate(key, labels[key]) for key in clips], rows, seed)
    _write([clips[row.id] for row in sample], KINDS, lambda kind, _: CONDITIONS[kind], out, seed, shard)
