"""Turn the table of clips that a profile names into the data directory FOLDER."""

import io
import logging
from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.archive import MISSING
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.own_inputs import OwnInputs

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    labels, folder = context.profile.labels, context.layout.imported
    if labels.data and (given := OwnInputs.of(context)).table:
        summary = folder.with_suffix(".txt")
        yield Step(
            "import_table",
            [given.table, folder, summary, *["--skip-unreadable"] * labels.skip_unreadable],
            inputs=[given.table],
            outputs=[summary, *(folder / name for name in ("utt2spk", "utt2label", "wav.scp"))],
            # The import refreshes its directory, and keeps a copy of any file that was edited by hand.
            owns=[summary],
            signature=given.stamps([folder])[0],
            on_demand=True,
            summaries=[summary],
        )


def main(table: Path, folder: Path, summary: Path, *, skip_unreadable: bool = False) -> None:
    from detoxy.datadir.importing import import_table

    # The run prints the summary, and a warning about the table would go unseen in the log.
    logging.getLogger("detoxy").addHandler(logging.StreamHandler(warnings := io.StringIO()))
    try:
        made = import_table(table, folder, skip_unreadable)
    except UserError as error:
        raise UserError(str(error).replace("--skip-unreadable", "labels.skip_unreadable: true")) from error
    lines = [f"{made.utterances} utterances, {made.toxic} of them toxic, by {made.speakers} speakers"]
    if made.skipped:
        lines.append(f"{made.skipped} rows have no usable audio, and are listed in {folder / MISSING}")
    write_lines(summary, [*warnings.getvalue().splitlines(), *lines])


if __name__ == "__main__":
    script(main)
