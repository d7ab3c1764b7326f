"""What the steps share: reading a data directory by the table, and an output folder with its summary."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from detoxy.audio.source import Source, stored_at
from detoxy.datadir.directory import majority
from detoxy.datadir.tables import parse_word, read_optional, read_parsed
from detoxy.errors import UserError
from detoxy.files import read_json, write_json, write_lines
from detoxy.text.table import parse_share
from detoxy.versions import check_format

T = TypeVar("T")
Summary = dict[str, Any]

FORMAT = 1
SUMMARY, LEFT_OUT = "curation.json", "left_out.tsv"
# What a model's tasks have yet to do.
ITEMS = "items.jsonl"
NO_CORPUS = "own"


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def stamped(source: Source) -> list[object]:
    """A source's fields, and then what changes when its file appears, goes or is rewritten."""
    stamp = None
    with suppress(OSError, ValueError):
        status = os.stat(stored_at(source.location)[0])
        stamp = [status.st_size, status.st_mtime_ns]
    return [source.location, source.start, source.end, source.channel, source.is_command, stamp]


def read_speakers(data: Path) -> dict[str, str]:
    if not (data / "utt2spk").is_file():
        raise UserError(f"{data} has no utt2spk; expected a Kaldi data directory, as `curate collect` makes")
    if not (speakers := read_parsed(data / "utt2spk", lambda value: sys.intern(parse_word(value)))):
        raise UserError(f"{data / 'utt2spk'} lists no utterance")
    return speakers


def optional_table(data: Path, name: str, parse: Callable[[str], T]) -> dict[str, T]:
    return read_optional(data / name, parse)


def full_table(
    data: Path, name: str, parse: Callable[[str], T], ids: Iterable[str], step: str
) -> dict[str, T]:
    """The values of just these utterances. `step` is the one that gives each a value."""
    table = optional_table(data, name, parse)
    try:
        return {key: table[key] for key in ids}
    except KeyError as error:
        raise UserError(f"{data / name} lacks {error.args[0]}; run `detoxy curate {step}` first") from None


def read_labels(data: Path, ids: Iterable[str]) -> dict[str, int]:
    return full_table(data, "utt2label", lambda value: majority(parse_share(value)), ids, "vote")


def read_corpora(data: Path) -> Callable[[str], str]:
    """The corpus of an utterance."""
    table = optional_table(data, "utt2corpus", sys.intern)
    return lambda key: table.get(key) or NO_CORPUS


def read_summary(folder: Path) -> Summary:
    """Empty if no step wrote the folder."""
    if not (path := folder / SUMMARY).is_file():
        return {}
    try:
        summary: Summary = dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged; remove {folder} and make it again") from error
    check_format(summary.get("format"), FORMAT, path)
    return summary


def claim(out: Path, step: str, inputs: Iterable[Path] = ()) -> None:
    """Take a folder that is new, or that the same step wrote. So nobody else's files are replaced."""
    if any(out.resolve() == each.resolve() for each in inputs):
        raise UserError(f"{out} is also the input; name another folder for the output")
    if read_summary(out).get("step") == step:
        return
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} exists and was not made by `curate {step}`; name a new folder")
    finish(out, step, {})


def finish(out: Path, step: str, summary: Summary, left_out: Mapping[str, str] | None = None) -> Summary:
    """Keep the summary, and the reason for each row that the step did not pass on."""
    if left_out is not None:
        lines = (f"{key}\t{' '.join(left_out[key].split())}" for key in sorted(left_out))
        write_lines(out / LEFT_OUT, ["id\treason", *lines])
        summary = {**summary, "left_out": len(left_out)}
    write_json(out / SUMMARY, {"format": FORMAT, "step": step, **summary})
    return summary
