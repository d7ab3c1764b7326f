"""Stage 1 when `labels.data` names a user's own Kaldi directories."""

import os
from collections.abc import Mapping
from pathlib import Path

from detoxy.corpora import own
from detoxy.corpora.release import TABLES
from detoxy.datadir.directory import FILES
from detoxy.datadir.split import SHARES
from detoxy.pipeline.context import Context
from detoxy.pipeline.data_steps import audio_steps, candidates, caps_obstacle
from detoxy.pipeline.step import Step


def own_steps(context: Context) -> tuple[list[str], list[Step]]:
    """The names of the labelled sets, and the steps that make them."""
    layout, labels = context.layout, context.profile.labels
    assert labels.data is not None
    folders = own.find_sets(labels.data)
    sets = [name for name in TABLES if name in SHARES or name in folders]
    transcribed = own.has_transcripts(folders)
    counts, pool = layout.text("rows.tsv"), candidates(layout, "train").parent
    tables = ["utt2spk", "utt2label", *(["text"] if transcribed else [])]
    stamp = own.audio_stamp(labels.data)
    prepare = Step(
        "prepare_own_data",
        1,
        "prepare_own_data",
        [counts.parent, pool],
        inputs=[folder / table for folder in folders.values() for table in FILES],
        outputs=[
            counts,
            *(candidates(layout, name) for name in sets),
            *(layout.text(name) / table for name in sets for table in tables),
        ],
        owns=[counts, pool, *map(layout.text, TABLES)],
        settings=own.Settings(folders, labels.seed, context.most_rows(sets), labels.split == "disjoint"),
        # Where a relative path leads depends on which files exist.
        signature=stamp,
        obstacle=_obstacle(context, folders) or caps_obstacle(context),
        summaries=[counts],
    )
    silent = next((folder for folder in folders.values() if not os.path.isfile(folder / "wav.scp")), None)
    no_audio = None
    if silent and not prepare.obstacle:
        no_audio = f"{silent} has no wav.scp; choose systems that read only text, such as --systems gold_db"
    steps = [prepare, *audio_steps(context, sets, signature=stamp, obstacle=no_audio)]
    if not transcribed and not prepare.obstacle:
        steps.append(_absent_transcripts(context, folders, sets))
    return sets, steps


def _obstacle(context: Context, folders: Mapping[str, Path]) -> str | None:
    written = [(context.layout.root / name).resolve() for name in ("data", "dump", "exp")]
    for folder in folders.values():
        if any(folder.resolve().is_relative_to(each) for each in written):
            return f"{folder} lies where the recipe writes its own files; choose another --workdir"
        if not os.path.isfile(folder / "utt2spk"):
            return (
                f"labels.data: {folder} has no utt2spk; expected a Kaldi data directory, or a folder with "
                "train, dev and test. `detoxy import` makes one from a table"
            )
        if not os.path.isfile(folder / "utt2label"):
            return f"{folder} has no utt2label; expected a line for each utterance, with its id and 0 or 1"
    return None


def _absent_transcripts(context: Context, folders: Mapping[str, Path], sets: list[str]) -> Step:
    """A step that can never run, and so stops just those systems that read the transcripts."""
    folder = next(folder for folder in folders.values() if not os.path.isfile(folder / "text"))
    examples = ",".join(context.profile.e2e)
    return Step(
        "own_transcripts",
        1,
        "prepare_own_data",
        [],
        inputs=[],
        outputs=[context.layout.text(name) / "text" for name in sets],
        owns=[],
        obstacle=f"{folder} has no text, which some of the chosen systems need"
        + (f"; these need none: --systems {examples}" if examples else ""),
    )
