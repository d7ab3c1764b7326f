"""Score a file of toxicity scores against the labels of a data directory, as the report does.

DATA_DIR needs only utt2label. With its `text`, intervals resample sentences instead of rows, and with its
utt2corpus the metrics also come by corpus. SCORES has an id and a number from 0 to 1 for every utterance:
as Kaldi text, or as a CSV, TSV or workbook with the columns id and score.
"""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("scores", type=Path, metavar="SCORES")
    parser.add_argument(
        "--train", type=Path, metavar="DIR", help="the training set, for figures on sentences that it lacks"
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="OTHER_SCORES",
        help="another system's scores, for a paired test on the rows that both scored",
    )
    parser.add_argument("--language", default="en", metavar="CODE", help="of the transcripts (default: en)")


def run(arguments: argparse.Namespace) -> int:
    from detoxy.report.single import evaluate_file, summary

    metrics = evaluate_file(
        arguments.folder, arguments.scores, arguments.train, arguments.against, arguments.language
    )
    print(json.dumps(metrics, allow_nan=False) if arguments.json else "\n".join(summary(metrics)))
    return 0
