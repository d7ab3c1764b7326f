"""Bringing a directory that `import` wrote up to date, without losing what the user put there."""

import hashlib
import logging
import os
import shutil
from itertools import count
from pathlib import Path

from detoxy.datadir.archive import MISSING
from detoxy.datadir.directory import FILES, label_tables
from detoxy.errors import UserError
from detoxy.files import read_json, write_json
from detoxy.versions import check_format

log = logging.getLogger(__name__)

# The table that was imported, and the checksum of each file as it was written.
RECORD = ".import.json"
BACKUP = ".backup"
FORMAT = 1


def refresh(folder: Path, fresh: Path, table: Path) -> None:
    """Move the files of `fresh` that differ into `folder`. Files that import never writes stay."""
    recorded = (folder / RECORD).exists()
    last_source, written = _read_record(folder / RECORD) if recorded else ("", {})
    names = [*FILES, MISSING, *(path.name for path in label_tables(fresh))]
    # A table of categories or attributes that the user added is not ours to remove.
    names += (path.name for path in label_tables(folder) if path.name in written)
    old, new = _checksums(folder, names), _checksums(fresh, names)
    source = os.path.relpath(table.resolve(), folder.resolve())
    differing = [name for name in old if old[name] != new.get(name)]
    if recorded:
        differing = [name for name in differing if name in new or name in written]
        if last_source != source:
            _back_up(folder, list(old) if differing else [], f"the import of {last_source}")
        elif edited := [name for name in differing if old[name] != written.get(name)]:
            _back_up(folder, edited, f"your changes to {', '.join(edited)}")
    elif all(name in old and name not in differing for name in ("wav.scp", "reco2dur")):
        # The same recordings under the same ids, to the byte: an import that left no record.
        _back_up(folder, differing, ", ".join(differing))
    elif differing:
        raise UserError(
            f"{folder} already has a different {differing[0]}, and no record that import wrote it; "
            "move the folder away or name a new one"
        )
    if differing:
        # utt2spk goes first and comes back last, so that a half-changed directory cannot be read.
        for name in ("utt2spk", *differing):
            (folder / name).unlink(missing_ok=True)
    for name in sorted(new, key="utt2spk".__eq__):
        if not (folder / name).exists():
            (fresh / name).replace(folder / name)
    write_json(folder / RECORD, {"format": FORMAT, "table": source, "files": new})


def _checksums(folder: Path, names: list[str]) -> dict[str, str]:
    paths = (folder / name for name in names)
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.exists()}


def _read_record(path: Path) -> tuple[str, dict[str, str]]:
    try:
        record = read_json(path)
        check_format(record["format"], FORMAT, path)
        return record["table"], dict(record["files"])
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{path} is damaged; move {path.parent} away or name a new folder") from error


def _back_up(folder: Path, names: list[str], what: str) -> None:
    if not names:
        return
    backup = next(path for number in count(1) if not (path := folder / BACKUP / str(number)).exists())
    backup.mkdir(parents=True)
    for name in names:
        shutil.copy2(folder / name, backup / name)
    log.warning("The table replaces %s; a copy is in %s", what, backup)
