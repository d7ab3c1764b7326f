"""What `labels.data` stands for, as far as a plan can tell without decoding anything.

A table that cannot be read counts as empty: it is for a step to report, and only to a run that needs it.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from detoxy.config.typed import load
from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError
from detoxy.preparation import own
from detoxy.recipe.context import Context
from detoxy.recipe.stamps import of_commands, of_files, stamp
from detoxy.workdir import Layout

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

    def stamps(self, folders: Collection[Path]) -> tuple[str, str]:
        """A step's `signature` and `watch`: of the audio files, and of the files that commands name."""
        if self.table:
            return _table_stamp(self.table), ""
        return of_files(tuple(folders)), " ".join(map(of_commands, folders))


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


@cache
def _table_stamp(table: Path) -> str:
    paths = {clip.source.location for clip in _table(table)[0] if clip.source}
    return stamp((path, path) for path in sorted(paths))
