"""Make a Kaldi data directory from a table of clips and labels: CSV, TSV, xlsx, xls or ods.

The table has the columns audio and label and, if known, id, text, speaker, start and end. Paths are
relative to the table. A table with text and no audio makes a directory for text models.

A label is 0 or 1, true or false, toxic or non-toxic; a share such as 0.67, 67 % or 2/3; or one of
several exclusive classes, such as hate, offensive and neither. Columns such as label_1 and label_2, or
insult_1 and insult_2 for a category, are one for each annotator. An empty cell of a category is unknown.
"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detoxy.datadir.columns import LabelColumns


def add_column_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that say what a table's columns are, which `detoxy new` takes too."""
    options = {
        "label": "the column of the label, or each annotator's (default: label, else the highest category)",
        "categories": "further label columns; write NAME=COLUMN to rename one, NAME=A+B for annotators",
        "attributes": "columns to report metrics by, such as accent (default: those that make a few groups)",
        "harmless": "the exclusive classes that are not toxic, where their names do not say",
    }
    for name, meaning in options.items():
        parser.add_argument(f"--{name}", action="append", default=[], metavar="A,B", help=meaning)


def columns_of(arguments: argparse.Namespace) -> "LabelColumns":
    from detoxy.datadir.columns import LabelColumns, items

    given = arguments.label, arguments.categories, arguments.attributes, arguments.harmless
    return LabelColumns(*map(items, given))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("folder", type=Path, metavar="DATA_DIR", help="the directory to make, or to refresh")
    parser.add_argument(
        "--skip-unreadable",
        action="store_true",
        help="list rows with no usable audio in DATA_DIR/missing.tsv instead of stopping",
    )
    add_column_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from detoxy.datadir.importing import import_table

    done = import_table(arguments.table, arguments.folder, arguments.skip_unreadable, columns_of(arguments))
    if arguments.json:
        print(json.dumps(dataclasses.asdict(done)))
        return 0
    audio = f"{done.speakers} speakers, {done.seconds / 60:.1f} minutes" if done.seconds else "no audio"
    print(
        f"{arguments.folder}: {done.utterances} utterances ({done.toxic} toxic, {done.with_text} with text), "
        f"{audio}"
    )
    for line in done.further_labels():
        print(f"  {line}")
    if done.skipped:
        print(f"{done.skipped} rows were left out; the reasons are in {arguments.folder / 'missing.tsv'}")
    return 0
