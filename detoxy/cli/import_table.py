"""Make a Kaldi data directory from a table of clips and labels: CSV, TSV, xlsx, xls or ods.

The table has the columns audio and label and, if known, id, text, speaker, start and end. Paths are
relative to the table. A label is 0 or 1, true or false, toxic or non-toxic.
"""

import argparse
import dataclasses
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("folder", type=Path, metavar="DATA_DIR", help="the directory to make, or to refresh")
    parser.add_argument(
        "--skip-unreadable",
        action="store_true",
        help="list rows with no usable audio in DATA_DIR/missing.tsv instead of stopping",
    )


def run(arguments: argparse.Namespace) -> int:
    from detoxy.datadir.importing import import_table

    done = import_table(arguments.table, arguments.folder, arguments.skip_unreadable)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(done)))
        return 0
    print(
        f"{arguments.folder}: {done.utterances} utterances ({done.toxic} toxic, {done.with_text} with text), "
        f"{done.speakers} speakers, {done.seconds / 60:.1f} minutes"
    )
    if done.skipped:
        print(f"{done.skipped} rows were left out; the reasons are in {arguments.folder / 'missing.tsv'}")
    return 0
