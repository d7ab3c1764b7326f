"""Find toxic language in written text, with the model and the policy that judge speech.

Each TEXT, or each line of --file or of standard input, gets a score, a verdict and its offending words.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from detoxy.cli.detecting import add_detector_arguments, load_detector
from detoxy.errors import UserError

_LINES_AT_ONCE = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "texts", nargs="*", metavar="TEXT", help="in quotes (default: the lines of standard input)"
    )
    parser.add_argument("--file", type=Path, metavar="FILE", help="a file with a text on each line")
    add_detector_arguments(parser)


def _batches(texts: list[str], file: Path | None) -> Iterator[list[str]]:
    from detoxy.text.saved import read_saved

    if texts and file:
        raise UserError("give texts or --file, and not both")
    # Its name would pass as a harmless text.
    if named := [each for each in texts if "." in each and os.path.isfile(each)]:
        raise UserError(f"{named[0]} is a file; to score its lines, say --file {named[0]}")
    if file:
        lines = (line.rstrip("\r\n") for line in read_saved(file))
        return iter(lambda: list(islice(lines, _LINES_AT_ONCE)), [])
    if texts not in ([], ["-"]):
        return iter([texts])
    if sys.stdin.isatty():
        raise UserError("standard input is a terminal; give a text in quotes or --file, or pipe lines in")
    # One at a time, so that a live chat is answered as it comes.
    return ([line.decode("utf-8-sig", "replace").rstrip("\r\n")] for line in sys.stdin.buffer)


def run(arguments: argparse.Namespace) -> int:
    batches, detector = _batches(arguments.texts, arguments.file), load_detector(arguments)

    from detoxy.detection.formats import category_scores, marked_text
    from detoxy.detection.results import as_json, independent

    for batch in batches:
        for result in detector.score_text(batch):
            if arguments.json:
                print(json.dumps(as_json(result)))
                continue
            detected = (
                f"  ({', '.join(category_scores(result))})" if independent(result.detected or []) else ""
            )
            print(
                f"{'TOXIC' if result.toxic else 'ok':<5}  {result.score:.2f}  {marked_text(result)}{detected}"
            )
        sys.stdout.flush()
    return 0
