"""Turn label tables into text sets, and say where each row's audio should be."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.corpora.release import TABLES
from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.split import TRIGGER_SET
from detoxy.files import write_lines
from detoxy.preparation.labelled import HELD_OUT, TableSettings, prepare_text
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import (
    caps_obstacle,
    corpora_signature,
    is_synthetic,
    present_corpora,
    set_folders,
    table_folders,
    table_sets,
)
from local.shared.speeds import table_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    labels, layout = context.profile.labels, context.layout
    if not labels.from_tables:
        return
    folders, held_out = table_folders(context), layout.candidates / HELD_OUT
    sets, unscored = table_sets(context)
    yield Step(
        "prepare_text",
        [layout.text_root, layout.candidates, layout.synthetic],
        options=[layout.column_notes],
        inputs=[folder / table for folder in folders for table in TABLES.values()],
        outputs=[
            *(layout.kept_rows, held_out),
            *(layout.candidates / name for name in sets),
            *(layout.text(name) / table for name in sets for table in ("text", "utt2label", "utt2spk")),
        ],
        owns=[layout.kept_rows, layout.column_notes, held_out, *set_folders(layout, TABLES)],
        settings=TableSettings(
            folders,
            sets,
            # Speakers and files come from the corpora that are there now. The text waits for none.
            present_corpora(context),
            labels.voices if labels.audio == "synthetic" else None,
            labels.seed,
            context.most_rows(sets),
            labels.split == "disjoint",
            unscored,
            context.profile.language,
            LabelColumns.of(labels),
        ),
        signature=corpora_signature(context),
        # Revision 2 carries Common Voice's attributes over, and changes nothing else.
        revision=2 if "commonvoice" in present_corpora(context) and not is_synthetic(context) else 1,
        on_demand=True,
        obstacle=_tables_obstacle(labels.tables, labels.further) or caps_obstacle(context),
        summaries=[layout.column_notes, layout.kept_rows],
        cpu_seconds=table_seconds(context),
    )


def _tables_obstacle(given: Path | None, further: Sequence[Path]) -> str | None:
    required = [table for name, table in TABLES.items() if name != TRIGGER_SET]
    if given and not os.path.isdir(given):
        return f"the labels {given} are not a folder; expected one with {', '.join(required)}"
    if given and (absent := [table for table in required if not os.path.isfile(given / table)]):
        return f"{given} has no {' or '.join(absent)}; expected {', '.join(required)}"
    for folder in further:
        if not any(os.path.isfile(folder / table) for table in TABLES.values()):
            return f"labels.further: {folder} has none of {', '.join(TABLES.values())}"
    return None


def main(settings: Path, texts: Path, candidates: Path, clips: Path, notes: Path) -> None:
    if lines := prepare_text(load(TableSettings, settings), texts, candidates, clips):
        write_lines(notes, lines)


if __name__ == "__main__":
    script(main)
