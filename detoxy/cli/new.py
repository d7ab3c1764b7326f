"""Start a recipe for your own data: a folder with run.sh, db.sh and a profile."""

import argparse
import json
import shlex
from dataclasses import asdict
from pathlib import Path

from detoxy.cli.import_table import add_column_arguments, columns_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="such as egs/mine")
    parser.add_argument(
        "--data",
        type=Path,
        help="a table of clips, a Kaldi directory, or a folder with train, dev and test (default: DIR/data)",
    )
    add_column_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from detoxy.preparation.own import is_text_only
    from detoxy.recipe.new import new_recipe

    columns = columns_of(arguments)
    audio = not (arguments.data and is_text_only(arguments.data, columns))
    data = new_recipe(arguments.folder, arguments.data, asdict(columns), audio)
    script = arguments.folder / "run.sh"
    if arguments.json:
        print(json.dumps({"run": str(script), "data": str(data)}))
        return 0
    print(f"Made {arguments.folder}. Next:")
    if not data.exists():
        print(f"  detoxy import TABLE {shlex.quote(str(data))}")
    print(f"  {shlex.quote(str(script) if script.parent.name else './run.sh')}")
    return 0
