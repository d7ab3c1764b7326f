"""What `labels.data` or `labels.corpus` stands for, as far as a plan can tell without decoding anything.

A table that cannot be read counts as empty: it is for a step to report, and only to a run that needs it.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import regex

from detoxy.config.typed import load, nearest
from detoxy.corpora.registry import TEXT_CORPORA, TEXT_SETS
from detoxy.corpora.release import TABLES
from detoxy.datadir.columns import LabelColumns, in_profile_terms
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
    rf"|{'|'.join(TEXT_SETS)}|layer[0-9]+|.*\.(tsv|json|yaml|pt)"
)


@dataclass(frozen=True)
class OwnInputs:
    # The table of clips, if that is what the profile names. `folders` then has its import as train.
    table: Path | None
    # The directories of the usual sets, and of the further test sets.
    folders: dict[str, Path]
    further: dict[str, Path]
    cut_test: bool
    # The table's rows, or else why it cannot be read.
    clips: Sequence[Utterance] = ()
    table_fault: str | None = None
    # The text corpus, if that is what the profile names. `folders` then has its splits.
    corpus: str | None = None

    @staticmethod
    @once_a_run
    def of(context: Context) -> "OwnInputs":
        labels, layout = context.profile.labels, context.layout
        if labels.corpus:
            _check_corpus(labels.corpus, labels.data)
            folders = {split: layout.corpus_text(labels.corpus, split) for split in SHARES}
            return OwnInputs(None, folders, {}, True, corpus=labels.corpus)
        data = labels.data
        assert data is not None
        if os.path.isfile(data):
            return OwnInputs(
                data, {"train": layout.imported}, {}, True, *_read(data, LabelColumns.of(labels))
            )
        further = own.further_sets(data)
        return OwnInputs(None, own.find_sets(data), further, not further or _has_cut_test(layout))

    @property
    def every(self) -> dict[str, Path]:
        return self.folders | self.further

    @property
    def shares(self) -> dict[str, int]:
        return own.shares_of_train(self.folders, self.cut_test)

    @property
    def is_directory(self) -> bool:
        """Whether the directories are the user's, and not made by an earlier step."""
        return not (self.table or self.corpus)

    @cached_property
    def _table_stamp(self) -> str:
        paths = {clip.source.location for clip in self.clips if clip.source}
        return stamp((path, path) for path in sorted(paths))

    def lacking(self, file: str) -> list[Path]:
        """The directories that have no such file, or else the table if it has no such column."""
        if self.table:
            column = {"text": "text", "wav.scp": "source"}.get(file)
            return [self.table] if column and not any(getattr(clip, column) for clip in self.clips) else []
        if self.corpus:
            return list(self.folders.values()) if file == "wav.scp" else []
        return [folder for folder in self.every.values() if not os.path.isfile(folder / file)]

    def stamps(self, folders: Collection[Path]) -> tuple[str, str]:
        """A step's `signature` and `watch`: of the audio files, and of the files that commands name."""
        if self.table:
            return self._table_stamp, ""
        return of_files(tuple(folders)), " ".join(map(of_commands, folders))


def _check_corpus(name: str, data: Path | None) -> None:
    if data:
        raise UserError("labels.corpus and labels.data are both set; set one of them to null")
    if name not in TEXT_CORPORA:
        raise UserError(f"labels.corpus is '{name}'; {nearest(name, TEXT_CORPORA)}")
    if "test" not in TEXT_CORPORA[name].splits:
        raise UserError(f"labels.corpus is {name}, which has no test set; name it in a text model's `train`")


def _is_free(context: Context, name: str) -> bool:
    return bool(_SET_NAME.fullmatch(name)) and not (_TAKEN.fullmatch(name) or name in context.profile.speech)


def own_sets(context: Context) -> list[str]:
    given = OwnInputs.of(context)
    assigned = SHARES if context.profile.labels.split == "disjoint" else given.shares
    usual = [name for name in TABLES if name in assigned or name in given.folders]
    return [*usual, *(name for name in given.further if _is_free(context, name))]


def own_obstacles(context: Context) -> Iterator[str]:
    given, layout = OwnInputs.of(context), context.layout
    if given.corpus:
        return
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
        yield f"{folder} has no utt2label; expected a line for each utterance, with its id and label"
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
    last = load(own.OwnSettings, path)
    return "test" in own.shares_of_train(last.folders, last.cut_test)


def _read(table: Path, columns: LabelColumns) -> tuple[list[Utterance], str | None]:
    # Here, since it brings in the audio decoder, which no other plan needs.
    from detoxy.datadir.importing import read_clips

    try:
        return read_clips(table, columns), None
    except (UserError, OSError) as error:
        return [], in_profile_terms(str(error))
