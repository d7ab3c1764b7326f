"""Show each step of a work folder as done, running, failed, stale or pending, with its log.

The steps are those of the last call of run.sh there, and any others that have run. A run is not disturbed.
"""

import argparse
import dataclasses
import json
from collections import Counter
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", type=Path, metavar="WORKDIR")


def run(arguments: argparse.Namespace) -> int:
    from detoxy.recipe.status import status

    found = status(arguments.workdir)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(found), default=str))
        return 0
    width = max((len(step.name) for step in found.steps), default=4)
    print(f"stage  {'step':<{width}}  state    log")
    for step in found.steps:
        log = arguments.workdir / step.log.relative_to(found.workdir) if step.log else "-"
        more = f" and {len(step.logs) - 1} more" if len(step.logs) > 1 else ""
        reason = f"  ({step.reason})" if step.reason else ""
        stage = "-" if step.stage is None else step.stage
        print(f"{stage:<5}  {step.name:<{width}}  {step.state:<7}  {log}{more}{reason}")
    counts = ", ".join(f"{count} {state}" for state, count in Counter(s.state for s in found.steps).items())
    print(f"\n{counts or 'No steps'}.")
    if found.command:
        print(f"Running ({found.holder}):" if found.holder else "Last run:", found.command)
    for note in found.notes:
        print(f"Note: {note}")
    return 0
