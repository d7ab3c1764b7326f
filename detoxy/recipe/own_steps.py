"""Stage 1 when `labels.data` names a user's own Kaldi directories, or a table of clips."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import regex

from detoxy.corpora.release import TABLES
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.datadir.directory import FILES
from detoxy.datadir.split import SHARES
from detoxy.preparation import own
from detoxy.preparation.labelled import HELD_OUT
from detoxy.recipe.context import Context
from detoxy.recipe.data_steps import audio_steps, candidates, caps_obstacle, set_folders
from detoxy.recipe.own_inputs import PREPARE, OwnInputs
from detoxy.recipe.step import Step

# Unlike that of `re`, this \w has the vowel signs of Indic scripts.
_SET_NAME = regex.compile(r"\w[\w.-]{0,63}")
# A set has a folder under its name in data/, data/text/, dump/ and every experiment, where these are in use.
_TAKEN = re.compile(
    rf"text|local|model|checkpoints|manifests|tensorboard|{HELD_OUT}|{AUGMENTED}|{CONDITIONS}"
    r"|civil_comments_.*|layer[0-9]+|.*\.(tsv|json|yaml|pt)"
)


def own_steps(context: Context) -> tuple[list[str], list[Step]]:
    """The names of the labelled sets, and the steps that make them."""
    layout, labels, given = context.layout, context.profile.labels, OwnInputs.of(context)
    disjoint = labels.split == "disjoint"
    dealt = SHARES if disjoint else given.shares
    sets = [name for name in TABLES if name in dealt or name in given.folders]
    sets += (name for name in given.further if _is_free(context, name))
    untranscribed = _untranscribed(given, sets)
    counts, pool = layout.text("rows.tsv"), candidates(layout, "train").parent
    signature, watch = given.stamps(given.every.values())
    obstacle = next(_obstacles(context, given), None) or caps_obstacle(context, given.further)
    prepare = Step(
        PREPARE,
        1,
        PREPARE,
        [counts.parent, pool],
        inputs=[folder / table for folder in given.every.values() for table in FILES],
        outputs=[
            counts,
            *(candidates(layout, name) for name in sets),
            *(layout.text(name) / table for name in sets for table in ("utt2spk", "utt2label")),
            *(layout.text(name) / "text" for name in sets if name not in untranscribed),
        ],
        owns=[counts, *set_folders(layout, {*TABLES, *sets})],
        settings=own.Settings(
            given.folders,
            labels.seed,
            context.most_rows(sets),
            disjoint,
            given.further,
            given.cut_test,
            context.profile.language,
        ),
        # Where a relative path leads depends on which files exist.
        signature=signature,
        watch=watch,
        obstacle=obstacle,
        warnings=list(_warnings(context, given)),
        summaries=[counts],
    )
    no_audio = None
    if (silent := given.lacking("wav.scp")) and not obstacle:
        no_audio = (
            f"{silent[0]} has no wav.scp; choose systems that read only text, such as --systems gold_db"
        )
    check, found = audio_steps(context, sets, signature=signature, obstacle=no_audio)
    steps = [prepare, replace(check, watch=watch), found]
    if given.table:
        steps.append(_import(context, given.table, given.folders["train"], signature))
    if untranscribed and not obstacle:
        steps.append(_absent_transcripts(context, given.lacking("text")[0], untranscribed))
    return sets, steps


def _is_free(context: Context, name: str) -> bool:
    return bool(_SET_NAME.fullmatch(name)) and not (_TAKEN.fullmatch(name) or name in context.profile.speech)


def _untranscribed(given: OwnInputs, sets: list[str]) -> list[str]:
    """The usual sets have transcripts only together, and a further set only if they do."""
    lacking = set(given.lacking("text"))
    further = [name for name in sets if given.further.get(name) in lacking]
    return further if lacking <= set(given.further.values()) else sets


def _obstacles(context: Context, given: OwnInputs) -> Iterator[str]:
    written = [(context.layout.root / name).resolve() for name in ("data", "dump", "exp")]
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


def _warnings(context: Context, given: OwnInputs) -> Iterator[str]:
    labels = context.profile.labels
    assert labels.data is not None
    for folder in own.other_directories(labels.data):
        if not os.path.isfile(folder / "utt2label"):
            yield f"{folder} has no utt2label, so it is not a test set"
        elif folder not in given.further.values():
            yield f"{folder} is not used; each set must lie beside {labels.data / 'train'}"
    if given.further and "test" in given.shares and labels.split == "given":
        yield "This work folder keeps the test set that it once split off train; a new one would train on it"


def _import(context: Context, table: Path, folder: Path, signature: str) -> Step:
    summary = folder.with_name("imported.txt")
    return Step(
        "import_table",
        1,
        "import_table",
        [table, folder, summary, *["--skip-unreadable"] * context.profile.labels.skip_unreadable],
        inputs=[table],
        outputs=[summary, *(folder / name for name in ("utt2spk", "utt2label", "wav.scp"))],
        # The import refreshes its directory, and keeps a copy of any file that was edited by hand.
        owns=[summary],
        signature=signature,
        summaries=[summary],
    )


def _absent_transcripts(context: Context, source: Path, sets: list[str]) -> Step:
    """A step that can never run, and so stops just those systems that read the transcripts."""
    examples = ",".join(context.profile.e2e)
    return Step(
        "own_transcripts",
        1,
        PREPARE,
        [],
        inputs=[],
        outputs=[context.layout.text(name) / "text" for name in sets],
        owns=[],
        obstacle=f"{source} has no text, which some of the chosen systems need"
        + (f"; these need none: --systems {examples}" if examples else ""),
    )
