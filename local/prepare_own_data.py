"""Make the labelled sets from a user's Kaldi directories or a text corpus's, splitting them where needed."""

import os
from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.corpora.release import TABLES
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.directory import FILES, label_tables
from detoxy.preparation.own import OwnSettings, other_directories, prepare_own_data
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import caps_obstacle, set_folders
from local.shared.own_inputs import PREPARE, OwnInputs, own_obstacles, own_sets
from local.shared.speeds import table_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout, labels = context.layout, context.profile.labels
    if labels.from_tables:
        return
    given, sets = OwnInputs.of(context), own_sets(context)
    untranscribed = _untranscribed(given, sets)
    signature, watch = given.stamps(given.every.values())
    obstacle = next(own_obstacles(context), None) or caps_obstacle(context, given.further)
    yield Step(
        PREPARE,
        [layout.text_root, layout.candidates],
        inputs=[folder / table for folder in given.every.values() for table in FILES],
        optional=[table for folder in given.every.values() for table in label_tables(folder)],
        outputs=[
            layout.kept_rows,
            *(layout.candidates / name for name in sets),
            *(layout.text(name) / table for name in sets for table in ("utt2spk", "utt2label")),
            *(layout.text(name) / "text" for name in sets if name not in untranscribed),
        ],
        owns=[layout.kept_rows, *set_folders(layout, {*TABLES, *sets})],
        settings=OwnSettings(
            given.folders,
            labels.seed,
            context.most_rows(sets),
            labels.split == "disjoint",
            given.further,
            given.cut_test,
            context.profile.language,
        ),
        # Where a relative path leads depends on which files exist.
        signature=signature,
        watch=watch,
        on_demand=True,
        obstacle=obstacle,
        # Or data that lies in the work folder would make a circle of steps, which hides that obstacle.
        needs=[] if obstacle else None,
        warnings=list(_warnings(context, given)),
        cpu_seconds=table_seconds(context),
        summaries=[layout.kept_rows],
    )
    if untranscribed and not obstacle:
        # A step that can never run, and so stops just those systems that read the transcripts. A teacher
        # needs them to keep clear of dev and test.
        examples = ",".join(name for name, config in context.profile.e2e.items() if not config.taught)
        yield Step(
            "own_transcripts",
            outputs=[layout.text(name) / "text" for name in untranscribed],
            owns=[],
            on_demand=True,
            obstacle=f"{given.lacking('text')[0]} has no text, which some of the chosen systems need"
            + (f"; these need none: --systems {examples}" if examples else ""),
        )


def _untranscribed(given: OwnInputs, sets: list[str]) -> list[str]:
    """The usual sets have transcripts only together, and a further set only if they do."""
    lacking = set(given.lacking("text"))
    further = [name for name in sets if given.further.get(name) in lacking]
    return further if lacking <= set(given.further.values()) else sets


def _warnings(context: Context, given: OwnInputs) -> Iterator[str]:
    labels = context.profile.labels
    if not given.table and LabelColumns.of(labels) != LabelColumns():
        yield (
            "labels.label, categories, attributes and harmless name the columns of a table, and there is "
            "none; a directory's or a corpus's own categories and attributes are all used"
        )
    if labels.data is None:
        return
    for folder in other_directories(labels.data):
        if not os.path.isfile(folder / "utt2label"):
            yield f"{folder} has no utt2label, so it is not a test set"
        elif folder not in given.further.values():
            yield f"{folder} is not used; each set must lie beside {labels.data / 'train'}"
    if given.further and "test" in given.shares and labels.split == "given":
        yield "This work folder keeps the test set that it once split off train; a new one would train on it"


def main(settings: Path, texts: Path, candidates: Path) -> None:
    prepare_own_data(load(OwnSettings, settings), texts, candidates)


if __name__ == "__main__":
    script(main)
