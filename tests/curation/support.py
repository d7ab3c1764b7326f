"""Data directories and votes for the tests. Every vote here is simulated."""

import argparse
import contextlib
import csv
import io
import json

from detoxy.cli import curate as command
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.datadir.tables import write_table


def curate(*words):
    """What `detoxy curate --json` prints, in this process."""
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        command.run(parser.parse_args([*map(str, words), "--json"]))
    return json.loads(printed.getvalue())


def directory(folder, rows, **tables):
    write_directory(folder, (row if isinstance(row, Utterance) else Utterance(*row) for row in rows))
    for name, table in tables.items():
        write_table(folder / name, table.items())
    return folder


def sheet(path, votes):
    """From each file's votes as a string: 1, 0, `.` for a blank cell or a space for no row."""
    words = {"1": "toxic", "0": "non-toxic", ".": ""}
    rows = [
        f"{file},r{at},{words[vote]}" for file in votes for at, vote in enumerate(votes[file]) if vote != " "
    ]
    path.write_text("\n".join(["file,annotator,label", *rows]))
    return path


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def letters(number):
    """A word of its own for each number."""
    return "w" + "".join(chr(ord("a") + int(digit)) for digit in str(number))
