"""fairseq's lists of clips for a weighted mix of sets, written a line at a time."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detoxy.datadir.archive import Clip
from detoxy.errors import UserError
from detoxy.files import atomic

log = logging.getLogger(__name__)

FOLDER = "manifests"
LABELS = "units"
LEFT_OUT = "left_out.tsv"
HELD_OUT = -1
_HELD_OUT_SHARE = 0.02
_MOST_HELD_OUT = 1000
_HEAVIEST_WEIGHT = 10_000


class ManifestRow(NamedTuple):
    """A clip with its CTC targets, or with the reason why it is left out."""

    clip: Clip
    units: list[str] | None = None
    reason: str | None = None


def repeats(
    sizes: Mapping[str, int], weights: Mapping[str, float], hold_out: bool, seed: int
) -> dict[str, NDArray[np.int16]]:
    """How many times each clip of each set is heard in an epoch, or HELD_OUT."""
    random = np.random.default_rng(seed)
    total = sum(sizes.values())
    pooled = np.zeros(total, np.int16)
    if hold_out:
        count = min(max(round(total * _HELD_OUT_SHARE), 1), _MOST_HELD_OUT)
        pooled[random.choice(total, count, replace=False)] = HELD_OUT
    plan = dict(zip(sizes, np.split(pooled, np.cumsum(list(sizes.values()))[:-1]), strict=True))
    for name, times in plan.items():
        kept = np.flatnonzero(times != HELD_OUT)
        whole, fraction = divmod(weights[name], 1)
        times[kept] = whole
        times[random.choice(kept, round(fraction * len(kept)), replace=False)] += 1
    return plan


def _root(dump: Path, out: Path) -> str:
    """fairseq runs inside `out` and sees only this relative path, so any name above both is safe."""
    root = os.path.join(os.path.relpath(dump.resolve(), out.resolve()), "")
    if ":" in root or "\n" in root or "\r" in root:
        raise UserError(f"fairseq cannot read from a path with a colon or a line break: {str(dump)!r}")
    return os.path.join(os.curdir, root)


def _survey(
    names: Iterable[str], rows: Callable[[str], Iterable[ManifestRow]], listing: Path
) -> dict[str, int]:
    """Count each set's usable clips, and list the others."""
    tallies: dict[str, Counter[str | None]] = {}
    with atomic(listing) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.write("set\tid\treason\n")
        for name in names:
            tallies[name] = Counter()
            for clip, _, reason in rows(name):
                tallies[name][reason] += 1
                if reason:
                    stream.write(f"{name}\t{clip.id}\t{reason}\n")
    for name, tally in tallies.items():
        others = ", ".join(f"{count} {reason}" for reason, count in tally.items() if reason) or "none"
        if not tally[None]:
            raise UserError(f"the set {name} has no clip to train or validate on (left out: {others})")
        log.info("%s: %d clips; left out: %s", name, tally[None], others)
    return {name: tally[None] for name, tally in tallies.items()}


def write_manifests(
    out: Path,
    dump: Path,
    weights: Mapping[str, float],
    valid: str | None,
    seed: int,
    rows: Callable[[str], Iterable[ManifestRow]],
) -> None:
    """Write the lists `train` and `valid` under `out`. `rows` gives a set's clips, the same at each call."""
    weights = {name: weight for name, weight in sorted(weights.items()) if weight > 0}
    if not weights:
        raise UserError("there is no set to train on; name one, with a weight above 0")
    if max(weights.values()) > _HEAVIEST_WEIGHT:
        raise UserError(f"a weight is how often a set is heard in an epoch; at most {_HEAVIEST_WEIGHT}")
    root = _root(dump, out)
    sizes = _survey(dict.fromkeys([*weights, valid] if valid else weights), rows, out / LEFT_OUT)
    plan = list(repeats({name: sizes[name] for name in weights}, weights, valid is None, seed).items())
    if not any(times.max() > 0 for _, times in plan):
        raise UserError(
            f"no clip of {', '.join(weights)} is left to train on; add clips or raise the weights"
        )
    if valid:
        plan.append((valid, np.full(sizes[valid], HELD_OUT, np.int16)))
    with atomic(out / FOLDER) as folder, ExitStack() as stack:
        folder.mkdir()
        streams = {}

        def write(name: str, text: str) -> None:
            if name not in streams:
                streams[name] = stack.enter_context((folder / name).open("w", encoding="utf-8"))
            streams[name].write(text)

        write("train.tsv", f"{root}\n")
        write("valid.tsv", f"{root}\n")
        for name, times in plan:
            archives: dict[Path, Path] = {}
            usable = (row for row in rows(name) if not row.reason)
            for (clip, units, _), count in zip(usable, map(int, times), strict=True):
                if clip.archive not in archives:
                    archives[clip.archive] = clip.archive.relative_to(dump)
                split, count = ("valid", 1) if count == HELD_OUT else ("train", count)
                write(
                    f"{split}.tsv",
                    f"{archives[clip.archive]}:{clip.offset}:{clip.size}\t{clip.samples}\n" * count,
                )
                if units:
                    write(f"{split}.{LABELS}", f"{' '.join(units)}\n" * count)
