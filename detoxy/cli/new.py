"""Start a recipe for your own data: a folder with run.sh, db.sh and a profile."""

import argparse
import json
import shlex
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="such as egs/mine")
    parser.add_argument(
        "--data",
        type=Path,
        help="a table of clips, a Kaldi directory, or a folder with train, dev and test (default: DIR/data)",
    )


def run(arguments: argparse.Namespace) -> int:
    from detoxy.recipe.new import new_recipe

    data, script = new_recipe(arguments.folder, arguments.data), arguments.folder / "run.sh"
    if arguments.json:
        print(json.dumps({"run": str(script), "data": str(data)}))
        return 0
    print(f"Made {arguments.folder}. Next:")
    if not data.exists():
        print(f"  detoxy import TABLE {shlex.quote(str(data))}")
    print(f"  {shlex.quote(str(script) if script.parent.name else './run.sh')}")
    return 0
