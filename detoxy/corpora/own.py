"""Stage 1 for a user's own Kaldi directories, which are only ever read."""

import hashlib
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.corpora.coverage import write_candidates
from detoxy.corpora.sampling import cap
from detoxy.datadir.directory import Utterance, length_fault, read_directory, write_directory
from detoxy.datadir.lengths import header_length
from detoxy.datadir.split import SHARES, TRIGGER_SET, split
from detoxy.datadir.tables import entries, locate
from detoxy.errors import UserError
from detoxy.files import write_lines

log = logging.getLogger(__name__)

_FOLDERS = {
    "train": ("train",),
    "dev": ("dev", "valid", "val", "validation"),
    "test": ("test", "eval"),
    "test_trigger": ("test_trigger", "trigger_test"),
}


@dataclass(frozen=True)
class Settings:
    # The directory of each set. What dev and test have none for is split off train.
    folders: dict[str, Path]
    seed: int
    # By set.
    max_utts: dict[str, int]
    # Whether the sets are pooled and dealt again.
    disjoint: bool = False


def find_sets(data: Path) -> dict[str, Path]:
    """The data directories that `labels.data` stands for: those inside it, or else itself as train."""
    found = {}
    for name, spellings in _FOLDERS.items():
        if folder := next((data / each for each in spellings if os.path.isdir(data / each)), None):
            found[name] = folder
    return found if "train" in found else {"train": data}


def shares_of_train(folders: Mapping[str, Path]) -> dict[str, int]:
    """The sets that the training directory is divided among: itself, and those that have none."""
    return {name: share for name, share in SHARES.items() if name == "train" or name not in folders}


def has_transcripts(folders: Mapping[str, Path]) -> bool:
    return all(os.path.isfile(folder / "text") for folder in folders.values())


@cache
def audio_stamp(data: Path) -> str:
    """Changes when a file named in a wav.scp appears, goes or is rewritten. A command's do not count."""
    digest = hashlib.sha256()
    for folder in find_sets(data).values():
        # A table that cannot be read is for the step to report, and only to a run that needs it.
        with suppress(UserError, OSError):
            for _, _, value in entries(folder / "wav.scp"):
                if not value.endswith("|"):
                    with suppress(OSError, ValueError):
                        status = os.stat(locate(folder, value))
                        digest.update(f"{value} {status.st_size} {status.st_mtime_ns}\n".encode())
    return digest.hexdigest()


def prepare_own_data(settings: Settings, texts: Path, candidates: Path) -> None:
    """Write `texts/<set>`, `texts/rows.tsv` and `candidates/<set>`, as label tables would give them."""
    transcribed = has_transcripts(settings.folders)
    sets = {name: _read(folder, transcribed) for name, folder in settings.folders.items()}
    sets |= _dealt(sets, settings, transcribed)
    if len(labels := {row.label for row in sets["train"]}) < 2:
        raise UserError(f"every training utterance has the label {labels.pop()}; a classifier needs both")
    _check_apart(sets, settings.folders)
    counts = ["set\trows\tkept"]
    for name in filter(sets.__contains__, _FOLDERS):
        kept = cap(sets[name], settings.max_utts.get(name), settings.seed)
        write_directory(texts / name, (replace(row, source=None) for row in kept))
        reasons = {row.id: reason for row in kept if (reason := _unusable(row.source))}
        usable = (replace(row, source=None) if row.id in reasons else row for row in kept)
        write_candidates(candidates / name, usable, reasons)
        counts.append(f"{name}\t{len(sets[name])}\t{len(kept)}")
    write_lines(texts / "rows.tsv", counts)


def _dealt(
    sets: Mapping[str, list[Utterance]], settings: Settings, transcribed: bool
) -> dict[str, list[Utterance]]:
    apart = ["speakers", "sentences"]
    rows, shares, trigger = sets["train"], shares_of_train(settings.folders), []
    if settings.disjoint:
        pool: dict[str, Utterance] = {}
        for row in (row for rows in sets.values() for row in rows):
            if pool.setdefault(row.id, row) != row:
                raise UserError(f"two sets have different utterances called {row.id}; rename one")
        shares, trigger = SHARES, [pool.pop(row.id) for row in sets.get(TRIGGER_SET, [])]
        rows = list(pool.values())
        if transcribed:
            apart.reverse()
    elif len(shares) == 1:
        return {}
    try:
        dealt = split(rows, shares, settings.seed, apart, held_out=trigger)
    except UserError as error:
        raise UserError(f"{error}; make a directory for each of train, dev and test instead") from error
    if shared := dealt.overlap[apart[1]]:
        log.warning("%d rows of dev and test share their %s with another set", shared, apart[1])
    return dealt.sets


def _read(folder: Path, transcribed: bool) -> list[Utterance]:
    rows = read_directory(folder)
    if not rows:
        raise UserError(f"{folder / 'utt2spk'} lists no utterance")
    for table, field in (("utt2label", "label"), *([("text", "text")] if transcribed else [])):
        if lacking := [row.id for row in rows if getattr(row, field) is None]:
            raise UserError(
                f"{folder / table} lacks {len(lacking)} of the utterances in utt2spk, such as {lacking[0]}"
            )
    # The stated lengths are dropped, so that an open-ended span runs to the real end of its recording.
    return [replace(row, text=row.text if transcribed else None, duration=None) for row in rows]


def _unusable(source: Source | None) -> str | None:
    """What rules a clip out before it is decoded."""
    if source is None:
        return "it is not in wav.scp or segments"
    end = source.end
    if end is None and not source.is_command:
        # check_audio gives the reason for a file that does not open.
        end = header_length(source.location)
    return length_fault((end or 0) - source.start)


def _check_apart(sets: Mapping[str, list[Utterance]], folders: Mapping[str, Path]) -> None:
    trained_on = {row.source: row.id for row in sets["train"] if row.source}
    for name in ("dev", "test"):
        if shared := [row for row in sets[name] if row.source and row.source in trained_on]:
            raise UserError(
                f"{len(shared)} clips of {name} are also in train, such as {shared[0].id}; "
                f"remove them from {folders['train']}, or the scores mean nothing"
            )
