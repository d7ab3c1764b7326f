"""What `labels.data` stands for, as far as a plan can tell without decoding anything.

A table that cannot be read counts as empty: it is for a step to report, and only to a run that needs it.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import regex

from detoxy.config.typed import load
from detoxy.corpora.release import TABLES
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.datadir.directory import Utterance
from detoxy.datadir.split import SHARES
from detoxy.errors import UserError
from detoxy.preparation import own
from detoxy.preparation.labelled import HELD_OUT
from detoxy.recipe.context import Context
from detoxy.recipe.memo import once_a_run
from detoxy.workdir import Layout
from local.shared.stamps import of_commands, of_files, stamp

PREPARE = "prepare_own_data"
# Unlike that of `re`, this \w has the vowel signs of Indic scripts.
_SET_NAME = regex.compile(r"\w[\w.-]{0,63}")
# A set has a folder under its name in data/, data/text/, dump/ and every experiment, where these are in use.
_TAKEN = re.compile(
    rf"text|local|model|checkpoints|manifests|tensorboard|{HELD_OUT}|{AUGMENTED}|{CONDITIONS}"
    r"|civil_comments_.*|layer[0-9]+|.*\.(tsv|json|yaml|pt)"
)


@dataclass(frozen=True)
class OwnInputs:
    # The table of clips, if that is what the profile names. `folders` then has its import as train.
    table: Path | None
    # The directories of the usual sets, and of the further test sets.
    folders: dict[str, Path]
    further: dict[str, Path]
    cut_test: bool

    @staticmethod
    @once_a_run
    def of(context: Context) -> "OwnInputs":
        data, layout = context.profile.labels.data, context.layout
        assert data is not None
        if os.path.isfile(data):
            return OwnInputs(data, {"train": layout.imported}, {}, True)
        further = own.further_sets(data)
        return OwnInputs(None, own.find_sets(data), further, not further or _has_cut_test(layout))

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


def _is_free(context: Context, name: str) -> bool:
    return bool(_SET_NAME.fullmatch(name)) and not (_TAKEN.fullmatch(name) or name in context.profile.speech)


def own_sets(context: Context) -> list[str]:
    given = OwnInputs.of(context)
    assigned = SHARES if context.profile.labels.split == "disjoint" else given.shares
    usual = [name for name in TABLES if name in assigned or name in given.folders]
    return [*usual, *(name for name in given.further if _is_free(context, name))]


def own_obstacles(context: Context) -> Iterator[str]:
    given, layout = OwnInputs.of(context), context.layout
    written = [folder.resolve() for folder in (layout.data_root, layout.dump_root, layout.exp_root)]
    for path in [given.table] if given.table else given.every.values():
        if any(path.resolve().is_relative_to(each) for each in written):
            yield f"{path} lies where the recipe writes its own files; choose another --workdir"
    if not os.path.exists(data := str(context.profile.labels.data)):
        yield f"labels.data: {data} does not exist; `detoxy import` makes a data directory from a table"
    if given.table_fault:
        yield given.table_fault
    for folder in given.lacking("utt2spk"):
        yield (
            f"labels.data: {folder} has no utt2spk; expected a table of clips, a Kaldi data directory, or a "
            "folder with train, dev and test"
        )
    for folder in given.lacking("utt2label"):
        yield f"{folder} has no utt2label; expected a line for each utterance, with its id and 0 or 1"
    for name, folder in given.further.items():
        if not _is_free(context, name):
            yield (
                f"{folder} is a test set, but cannot be called that; give it a name of letters, digits, "
                "'_', '.' or '-' that the recipe has no other use for, such as test_calls"
            )


def _has_cut_test(layout: Layout) -> bool:
    """A work folder keeps a test set that it has split off train, or a new test set would retrain it all."""
    if not (path := layout.settings(PREPARE)).exists():
        return False
    last = load(own.Settings, path)
    return "test" in own.shares_of_train(last.folders, last.cut_test)


@once_a_run
def _table(table: Path) -> tuple[list[Utterance], str | None]:
    # Here, since it brings in the audio decoder, which no other plan needs.
    from detoxy.datadir.importing import read_clips

    try:
        return read_clips(table), None
    except (UserError, OSError) as error:
        return [], str(error)


@once_a_run
def _table_stamp(table: Path) -> str:
    paths = {clip.source.location for clip in _table(table)[0] if clip.source}
    return stamp((path, path) for path in sorted(paths))
