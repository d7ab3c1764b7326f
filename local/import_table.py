"""Turn the table of clips that a profile names into the data directory FOLDER."""

import io
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.archive import MISSING
from detoxy.datadir.columns import LabelColumns, in_profile_terms, items
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.own_inputs import OwnInputs
from local.shared.speeds import table_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    labels, folder = context.profile.labels, context.layout.imported
    if labels.data and (given := OwnInputs.of(context)).table:
        summary, audio = folder.with_suffix(".txt"), not given.lacking("wav.scp")
        columns = asdict(LabelColumns.of(labels))
        named = (f"--{option}={','.join(names)}" for option, names in columns.items() if names)
        yield Step(
            "import_table",
            [given.table, folder, summary, *["--skip-unreadable"] * labels.skip_unreadable, *named],
            inputs=[given.table],
            outputs=[
                summary,
                *(folder / name for name in ("utt2spk", "utt2label", "wav.scp" if audio else "text")),
            ],
            # The import refreshes its directory, and keeps a copy of any file that was edited by hand.
            owns=[summary],
            signature=given.stamps([folder])[0],
            # Revision 2 keeps the columns that are attributes, and changes nothing else.
            revision=2 if any(clip.attributes for clip in given.clips) else 1,
            on_demand=True,
            cpu_seconds=table_seconds(context),
            summaries=[summary],
        )


def main(
    table: Path,
    folder: Path,
    summary: Path,
    *,
    skip_unreadable: bool = False,
    label: str = "",
    categories: str = "",
    attributes: str = "",
    harmless: str = "",
) -> None:
    from detoxy.datadir.importing import import_table

    # The run prints the summary, and a warning about the table would go unseen in the log.
    logging.getLogger("detoxy").addHandler(logging.StreamHandler(warnings := io.StringIO()))
    columns = LabelColumns(*(items([each]) for each in (label, categories, attributes, harmless)))
    try:
        made = import_table(table, folder, skip_unreadable, columns)
    except UserError as error:
        raise UserError(in_profile_terms(str(error))) from error
    lines = [f"{made.utterances} utterances, {made.toxic} of them toxic, by {made.speakers} speakers"]
    if made.skipped:
        lines.append(f"{made.skipped} rows have no usable audio, and are listed in {folder / MISSING}")
    write_lines(
        summary, [*in_profile_terms(warnings.getvalue()).splitlines(), *lines, *made.further_labels()]
    )


if __name__ == "__main__":
    script(main)
