"""Count the rows, sentences and speakers that the sets of a benchmark share.

LABELS_DIR is a folder of label tables (train.csv, valid.csv, test.csv, trigger_test.csv), a folder of
Kaldi data directories (train, dev, test and any others), or a work folder.
"""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="LABELS_DIR")
    parser.add_argument("--language", default="en", metavar="CODE", help="of the transcripts (default: en)")


def run(arguments: argparse.Namespace) -> int:
    from detoxy.evaluation.audit import audit
    from detoxy.report.details import audit_table
    from detoxy.report.items import read_items
    from detoxy.report.tabular import as_markdown

    counts = audit(read_items(arguments.folder, arguments.language))
    print(json.dumps(counts) if arguments.json else "\n".join(as_markdown(audit_table(counts))))
    return 0
