"""Score a file of toxicity scores against the labels of a data directory, as the report does.

DATA_DIR needs only utt2label. With its `text`, intervals resample sentences instead of rows. With its
utt2corpus, utt2categories, or attributes such as utt2accent, the metrics also come by corpus, by category
and by group. SCORES has an id and a number from 0 to 1 for every utterance: as Kaldi text, as a CSV, TSV or
workbook with the columns id and score and one for each category, or as `detoxy score` writes them.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path


def _threshold(text: str) -> tuple[str, float]:
    name, _, written = text.rpartition("=")
    with suppress(ValueError):
        if 0 <= (value := float(written.replace(",", "."))) <= 1:
            return name, value
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, as in 0.8 or insult=0.8")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")
    parser.add_argument("scores", type=Path, metavar="SCORES")
    parser.add_argument(
        "--train", type=Path, metavar="DIR", help="the training set, for metrics on sentences that it lacks"
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="OTHER_SCORES",
        help="another system's scores, for a paired test on the rows that both scored",
    )
    parser.add_argument(
        "--categories",
        type=Path,
        metavar="FILE",
        help="lines such as `id insult=0.8 threat=0.1` (default: `categories` beside a file called scores)",
    )
    parser.add_argument(
        "--threshold",
        type=_threshold,
        action="append",
        default=[],
        metavar="[CATEGORY=]T",
        help="flag a score above T (default: 0.5); give it again for a category that has its own",
    )
    parser.add_argument("--language", default="en", metavar="CODE", help="of the transcripts (default: en)")


def run(arguments: argparse.Namespace) -> int:
    from detoxy.report.single import evaluate_file, summary

    metrics = evaluate_file(
        arguments.folder,
        arguments.scores,
        arguments.train,
        arguments.against,
        arguments.language,
        arguments.categories,
        dict(arguments.threshold),
    )
    print(json.dumps(metrics, allow_nan=False) if arguments.json else "\n".join(summary(metrics)))
    return 0
