"""What `labels.data` stands for, as far as a plan can tell without decoding anything.

A table that cannot be read counts as empty: it is for a step to report, and only to a run that needs it.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from detoxy.config.typed import load
from detoxy.corpora import own
from detoxy.datadir.directory import Utterance
from detoxy.datadir.tables import entries, named_files
from detoxy.errors import UserError
from detoxy.pipeline.context import Context
from detoxy.pipeline.layout import Layout

PREPARE = "prepare_own_data"


@dataclass(frozen=True)
class OwnInputs:
    # The table of clips, if that is what the profile names. `folders` then has its import as train.
    table: Path | None
    # The directories of the usual sets, and of the further test sets.
    folders: dict[str, Path]
    further: dict[str, Path]
    cut_test: bool

    @classmethod
    def of(cls, context: Context) -> "OwnInputs":
        data, layout = context.profile.labels.data, context.layout
        assert data is not None
        if os.path.isfile(data):
            return cls(data, {"train": layout.data("local") / "imported"}, {}, True)
        further = own.further_sets(data)
        return cls(None, own.find_sets(data), further, not further or _has_cut_test(layout))

    @property
    def every(self) -> dict[str, Path]:
        return self.folders | self.further

    @property
    def shares(self) -> dict[str, int]:
        return own.shares_of_train(self.folders, self.cut_test)

    @property
    def clips(self) -> list[Utterance]:
        return _table(self.table)[0] if self.table else []

    @property
    def table_fault(self) -> str | None:
        return _table(self.table)[1] if self.table else None

    def lacking(self, file: str) -> list[Path]:
        """The directories that have no such file, or else the table if it has no such column."""
        if self.table:
            return [self.table] if file == "text" and not any(clip.text for clip in self.clips) else []
        return [folder for folder in self.every.values() if not os.path.isfile(folder / file)]

    def stamps(self, folders: Iterable[Path]) -> tuple[str, str]:
        """A step's `signature` and `watch`: of the audio files, and of the files that commands name.

        Each changes when such a file appears, goes or is rewritten.
        """
        return _table_stamps(self.table) if self.table else _stamps(tuple(folders))


def _has_cut_test(layout: Layout) -> bool:
    """A work folder keeps a test set that it has split off train, or a new test set would retrain it all."""
    if not (path := layout.settings(PREPARE)).exists():
        return False
    last = load(own.Settings, path)
    return "test" in own.shares_of_train(last.folders, last.cut_test)


@cache
def _table(table: Path) -> tuple[list[Utterance], str | None]:
    # Here, since it brings in the audio decoder, which no other plan needs.
    from detoxy.datadir.importing import read_clips

    try:
        return read_clips(table), None
    except (UserError, OSError) as error:
        return [], str(error)


def _stamp(files: Iterable[tuple[str, str]]) -> str:
    """`files` are paths, each after the name that it goes by."""
    digest = hashlib.sha256()
    for name, path in files:
        with suppress(OSError, ValueError):
            status = os.stat(path)
            digest.update(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()


@cache
def _table_stamps(table: Path) -> tuple[str, str]:
    paths = {clip.source.location for clip in _table(table)[0] if clip.source}
    return _stamp((path, path) for path in sorted(paths)), _stamp([])


@cache
def _stamps(folders: tuple[Path, ...]) -> tuple[str, str]:
    def files(of_commands: bool) -> Iterator[tuple[str, str]]:
        for folder in folders:
            with suppress(UserError, OSError, ValueError):
                for _, _, value in entries(folder / "wav.scp"):
                    if value.endswith("|") == of_commands:
                        yield from ((value, path) for path in named_files(folder, value))

    return _stamp(files(of_commands=False)), _stamp(files(of_commands=True))
