"""Which labelled sets a profile has, and where their rows and audio come from."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from detoxy.config.typed import nearest
from detoxy.corpora.registry import CORPORA, TEXT_SETS
from detoxy.corpora.release import TABLES, TRIGGER_CORPORA
from detoxy.corpora.tables import read_tables
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.datadir.directory import label_tables
from detoxy.datadir.split import TRIGGER_SET
from detoxy.errors import UserError
from detoxy.preparation.labelled import HELD_OUT
from detoxy.preparation.voices import VOICE_FILES, voice_folder, voices_fault
from detoxy.recipe.context import Context
from detoxy.recipe.memo import once_a_run
from detoxy.workdir import Layout
from local.shared import corpus_roots
from local.shared.names import check_names
from local.shared.own_inputs import own_sets

# The roots that labelled rows point into, by corpus.
SOURCES = {name: corpus.roots[0] for name, corpus in CORPORA.items() if corpus.locate}


@once_a_run
def labelled_sets(context: Context) -> list[str]:
    """The sets that get audio, train first."""
    check_names(context.profile)
    if not context.profile.labels.from_tables:
        return own_sets(context)
    sets, unscored = table_sets(context)
    return [name for name in sets if name not in unscored]


def scored_sets(context: Context) -> list[str]:
    return [name for name in labelled_sets(context) if name != "train"]


def usual_sets(context: Context) -> list[str]:
    """The scored sets less a user's further ones, whose coming must not touch what is trained."""
    return [name for name in scored_sets(context) if name in TABLES]


def other_sets(context: Context) -> list[str]:
    """Those beside train and the usual sets that a model may read: further test sets, and degraded copies."""
    return [*(name for name in scored_sets(context) if name not in TABLES), AUGMENTED, CONDITIONS]


def table_folders(context: Context) -> list[Path]:
    labels = context.profile.labels
    return [labels.tables or context.layout.labels, *labels.further]


@once_a_run
def table_sets(context: Context) -> tuple[list[str], list[str]]:
    """The sets of the label tables, and those of them whose rows are only counted."""
    triggers = (folder / TABLES[TRIGGER_SET] for folder in table_folders(context))
    if context.profile.labels.tables and not any(map(os.path.exists, triggers)):
        return [name for name in TABLES if name != TRIGGER_SET], []
    return list(TABLES), [TRIGGER_SET] if _trigger_lacks_audio(context) else []


def _trigger_lacks_audio(context: Context) -> bool:
    """Whether the user has corpora, and Test-T has no row in any of them."""
    labels = context.profile.labels
    named = {name for name, root in SOURCES.items() if corpus_roots.location(context, root)}
    if labels.audio == "synthetic" or not named or (labels.tables is None and named & TRIGGER_CORPORA):
        return False
    given = table_folders(context) if labels.tables else labels.further
    tables = [path for folder in given if os.path.isfile(path := folder / TABLES[TRIGGER_SET])]
    # A table that cannot be read is for prepare_text to report.
    with suppress(UserError, OSError):
        return named.isdisjoint(
            row.corpus for row in (read_tables(tables, LabelColumns.of(labels)) if tables else ())
        )
    return False


def candidate_folders(context: Context) -> list[Path]:
    sets = table_sets(context)[0] if context.profile.labels.from_tables else own_sets(context)
    return [context.layout.candidates / name for name in sets]


def held_out_audio(context: Context) -> list[Path]:
    """Data directories with the audio of dev and the test sets. Of label tables, whatever the caps."""
    if context.profile.labels.from_tables:
        return [context.layout.candidates / HELD_OUT]
    return [context.layout.candidates / each for each in scored_sets(context)]


def set_folders(layout: Layout, sets: Iterable[str]) -> Iterator[Path]:
    """What the step that makes the labelled sets owns of each."""
    return with_label_tables(
        folder for name in sets for folder in (layout.text(name), layout.candidates / name)
    )


def with_label_tables(folders: Iterable[Path]) -> Iterator[Path]:
    """Each folder after its tables of categories and attributes, so that those are cleared too."""
    for folder in folders:
        yield from (*label_tables(folder), folder)


def caps_obstacle(context: Context, further: Iterable[str] = ()) -> str | None:
    known = [*TABLES, *further, *TEXT_SETS]
    unknown = [name for name in context.profile.labels.max_utts if name not in known]
    return f"labels.max_utts has the set '{unknown[0]}'; {nearest(unknown[0], known)}" if unknown else None


def present_corpora(context: Context) -> dict[str, Path]:
    places = {name: corpus_roots.location(context, root) for name, root in SOURCES.items()}
    return {name: path for name, path in places.items() if path and os.path.exists(path)}


@once_a_run
def corpora_signature(context: Context) -> list[object]:
    return corpus_roots.signature(context, [SOURCES[name] for name in present_corpora(context)])


def is_synthetic(context: Context) -> bool:
    return context.profile.labels.audio == "synthetic" and context.profile.labels.from_tables


def voice_files(context: Context) -> dict[str, list[Path]]:
    """The files of each voice that speaks a set."""
    voices = context.profile.labels.voices
    if not is_synthetic(context) or voices_fault(voices):
        return {}
    return {
        voice: [voice_folder(context.layout.voices, voice) / name for name in VOICE_FILES]
        for voice in sorted({voice for each in voices.values() for voice in each})
    }
