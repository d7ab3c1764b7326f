"""The votes in files from any of the tools."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from detoxy.curation import audino, label_studio
from detoxy.curation.answers import Ballot, ExportEntry, GivenShares, Survey, ballots
from detoxy.curation.sheets import read_votes
from detoxy.errors import UserError

# JSON is read whole, and takes about five times its size in memory.
LARGEST_JSON_GB = 2


def _is_json(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            # Without spaces, a byte order mark or the zeros of UTF-16.
            start = re.sub(rb"[^!-~]", b"", stream.read(200))
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist") from error
    return path.suffix.lower() == ".json" or start.startswith((b"[{", b'{"'))


def _entries(path: Path) -> list[ExportEntry]:
    if path.stat().st_size > LARGEST_JSON_GB * 1e9:
        raise UserError(f"{path} is larger than {LARGEST_JSON_GB} GB; export it in parts, and name them all")
    try:
        export = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not whole JSON ({error}); export it again") from error
    if isinstance(export, dict):
        export = [export] if "data" in export else export.get("annotations")
    expected = "expected audino's export, or Label Studio's in the format JSON (not JSON-MIN)"
    if not export or not isinstance(export, list):
        raise UserError(f"{path} lists no recording; {expected}")
    found = []
    for number, record in enumerate(export, 1):
        try:
            found += (label_studio if "data" in record else audino).entries(path, record)
        except (KeyError, TypeError, AttributeError) as error:
            fault = f"has no {error}" if isinstance(error, KeyError) else "has an unknown shape"
            raise UserError(f"{path}: entry {number} {fault}; {expected}") from error
    return found


def read_ballots(
    paths: Sequence[Path], survey: Survey, annotator_per_file: bool
) -> Iterator[Ballot | GivenShares]:
    for path in paths:
        found = (
            ballots(_entries(path), survey)
            if _is_json(path)
            else read_votes(path, survey, annotator_per_file)
        )
        if annotator_per_file:
            found = (
                each if isinstance(each, GivenShares) else (each[0], str(path), *each[2:]) for each in found
            )
        yield from found
