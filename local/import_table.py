"""Turn the table of clips that a profile names into the data directory FOLDER."""

import io
import logging
from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.archive import MISSING
from detoxy.datadir.importing import import_table
from detoxy.errors import UserError
from detoxy.files import write_lines


def main(table: Path, folder: Path, summary: Path, *, skip_unreadable: bool = False) -> None:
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
