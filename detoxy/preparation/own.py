"""Stage 1 for a user's own Kaldi directories, which are only ever read."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.datadir.categories import category_names, with_classes
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.directory import Utterance, length_fault, read_directory, write_directory
from detoxy.datadir.lengths import header_length
from detoxy.datadir.split import SHARES, TRIGGER_SET, is_held_out, split
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.coverage import write_candidates
from detoxy.preparation.sampling import cap
from detoxy.workdir import KEPT_ROWS

log = logging.getLogger(__name__)

_FOLDERS = {
    "train": ("train",),
    "dev": ("dev", "valid", "val", "validation"),
    "test": ("test", "eval"),
    "test_trigger": ("test_trigger", "trigger_test"),
}


@dataclass(frozen=True)
class OwnSettings:
    # The directory of each set. What dev and test have none for is split off train.
    folders: dict[str, Path]
    seed: int
    # By set.
    max_utts: dict[str, int]
    # Whether the sets are pooled and split again.
    disjoint: bool = False
    # Test sets under their own names, which are never pooled.
    further: dict[str, Path] = field(default_factory=dict)
    # Whether a test that has no directory is split off train.
    cut_test: bool = True
    language: str = "en"


def find_sets(data: Path) -> dict[str, Path]:
    """The data directories that `labels.data` stands for: those inside it, or else itself as train."""
    found = {}
    for name, spellings in _FOLDERS.items():
        if folder := next((data / each for each in spellings if os.path.isdir(data / each)), None):
            found[name] = folder
    return found if "train" in found else {"train": data}


def is_text_only(data: Path, columns: LabelColumns) -> bool:
    """Whether a table or a directory has text and no audio."""
    if not os.path.isfile(data):
        train = find_sets(data)["train"]
        return os.path.isfile(train / "text") and not os.path.isfile(train / "wav.scp")
    # Here, since it brings in the audio decoder, which a plan does not need.
    from detoxy.datadir.importing import is_table_of_text

    return is_table_of_text(data, columns)


def other_directories(data: Path) -> list[Path]:
    """The data directories in `data` that are none of the usual sets, and labelled ones a level down."""
    beside = (
        folder
        for folder in data.glob("[!.]*")
        if any(os.path.isfile(folder / name) for name in ("wav.scp", "utt2spk", "utt2label"))
    )
    below = (each.parent for each in data.glob("[!.]*/[!.]*/utt2label"))
    # Kaldi's split4/1 and so on are parts of a set.
    return sorted(
        {*beside, *(each for each in below if not each.name.isdigit())} - {*find_sets(data).values()}
    )


def further_sets(data: Path) -> dict[str, Path]:
    return {
        each.name: each
        for each in other_directories(data)
        if each.parent == data and each.name not in _FOLDERS and os.path.isfile(each / "utt2label")
    }


def shares_of_train(folders: Mapping[str, Path], cut_test: bool) -> dict[str, int]:
    """The sets that the training directory is divided among: itself, and those that have none."""
    names = (name for name in SHARES if cut_test or name != "test")
    return {name: SHARES[name] for name in names if name == "train" or name not in folders}


def prepare_own_data(settings: OwnSettings, texts: Path, candidates: Path) -> None:
    """Write `texts/<set>`, `texts/rows.tsv` and `candidates/<set>`, as label tables would give them."""
    transcribed = all(os.path.isfile(folder / "text") for folder in settings.folders.values())
    sets = {name: _read(folder, transcribed) for name, folder in settings.folders.items()}
    sets |= _assigned(sets, settings, transcribed)
    for name, folder in settings.further.items():
        sets[name] = _read(folder, transcribed and os.path.isfile(folder / "text"))
    if len(labels := {row.label for row in sets["train"]}) < 2:
        raise UserError(f"every training utterance has the label {labels.pop()}; a classifier needs both")
    _check_apart(sets, settings.folders)
    categories = category_names(row.categories for rows in sets.values() for row in rows)
    counts = ["set\trows\tkept"]
    for name in filter(sets.__contains__, (*_FOLDERS, *settings.further)):
        kept = cap(sets[name], settings.max_utts.get(name), settings.seed)
        if categories:
            kept = [replace(row, categories=with_classes(row.categories, categories)) for row in kept]
        write_directory(texts / name, (replace(row, source=None) for row in kept))
        reasons = {row.id: reason for row in kept if (reason := _unusable(row.source))}
        usable = (replace(row, source=None) if row.id in reasons else row for row in kept)
        write_candidates(candidates / name, usable, reasons)
        counts.append(f"{name}\t{len(sets[name])}\t{len(kept)}")
    write_lines(texts / KEPT_ROWS, counts)


def _assigned(
    sets: Mapping[str, list[Utterance]], settings: OwnSettings, transcribed: bool
) -> dict[str, list[Utterance]]:
    apart = ["speakers", "sentences"]
    rows, shares, trigger = sets["train"], shares_of_train(settings.folders, settings.cut_test), []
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
        assigned = split(rows, shares, settings.seed, apart, held_out=trigger, language=settings.language)
    except UserError as error:
        raise UserError(f"{error}; make a directory for each of train, dev and test instead") from error
    if shared := assigned.overlap[apart[1]]:
        log.warning("%d rows of dev and test share their %s with another set", shared, apart[1])
    return assigned.sets


def _read(folder: Path, transcribed: bool) -> list[Utterance]:
    rows = read_directory(folder)
    if not rows:
        raise UserError(f"{folder / 'utt2spk'} lists no utterance")
    for table, column in (("utt2label", "label"), *([("text", "text")] if transcribed else [])):
        if lacking := [row.id for row in rows if getattr(row, column) is None]:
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
    for name in filter(is_held_out, sets):
        if shared := [row for row in sets[name] if row.source and row.source in trained_on]:
            raise UserError(
                f"{len(shared)} clips of {name} are also in train, such as {shared[0].id}; "
                f"remove them from {folders['train']}, or the scores mean nothing"
            )
