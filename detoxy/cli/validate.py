"""Check a Kaldi data directory and open its audio; exit with 0 if it is sound.

The commands in its wav.scp are run, as Kaldi runs them.
"""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DATA_DIR")


def run(arguments: argparse.Namespace) -> int:
    from detoxy.datadir.validate import validate

    verdict = validate(arguments.folder)
    if arguments.json:
        print(json.dumps({"sound": not verdict.faults, **dataclasses.asdict(verdict)}))
        return int(bool(verdict.faults))
    for prefix, findings in (("warning: ", verdict.warnings), ("", verdict.faults)):
        for finding in findings[:_SHOWN]:
            print(f"{prefix}{finding}", file=sys.stderr)
        if len(findings) > _SHOWN:
            print(f"{prefix}and {len(findings) - _SHOWN} more, which --json lists", file=sys.stderr)
    if not verdict.faults:
        print(f"{arguments.folder} is sound: {verdict.utterances} utterances")
    return int(bool(verdict.faults))
