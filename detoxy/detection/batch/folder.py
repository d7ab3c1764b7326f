"""A batch's folder: the results that users read, and in `.detoxy/` a record of how each came about."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detoxy.audio.search import RESULTS
from detoxy.detection.batch.discretion import Transcripts, shown_by
from detoxy.detection.batch.fingerprints import Marks, digest
from detoxy.detection.card import DetectorCard
from detoxy.detection.display import printable
from detoxy.detection.formats import FORMATS, View
from detoxy.detection.results import Channel, Moment, Result, Segment, Unchecked, Word, as_json
from detoxy.files import move_aside, write_lines
from detoxy.versions import check_format

log = logging.getLogger(__name__)

FORMAT = 1
# Formats, and for each whether it is with --all.
Views = dict[str, bool]


@dataclass(frozen=True)
class ResultRecord:
    # As a `Member` has them.
    name: str
    origin: str
    is_listed: bool
    marks: Marks
    # The fingerprint of the options.
    options: str
    card: DetectorCard
    result: Result
    # Those that the result still has.
    transcripts: Transcripts

    def lines(self, format: str, everything: bool) -> list[str]:
        form, view = FORMATS[format], View(everything, list(self.card.categories))
        return [*([form.header(view)] if form.header else []), *form.lines(self.result, view)]


def _result(fields: dict[str, Any]) -> Result:
    del fields["verdict"]
    for segment in fields["segments"]:
        for key, part in (("words", Word), ("moments", Moment)):
            if key in segment:
                segment[key] = [part(**each) for each in segment[key]]
    for key, kind in (("segments", Segment), ("unchecked", Unchecked), ("channels", Channel)):
        if key in fields:
            fields[key] = [kind(**each) for each in fields[key]]
    return Result(**fields)


def _holds(path: Path, lines: list[str]) -> bool:
    data = "".join(f"{line}\n" for line in lines).encode()
    return os.path.isfile(path) and path.stat().st_size == len(data) and path.read_bytes() == data


def _set_aside(path: Path, reason: str) -> None:
    log.warning("%s", printable(f"{path} {reason}, and is now {move_aside(path).name}"))


class ResultFolder:
    """A file is known for the batch's own by being, to the byte, what its record gives.

    So a record is written before its files and replaced after they are gone, wherever a kill may fall.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.home = path, path / RESULTS
        self.records = self.home / "records"
        # A record gives its origin from here, so that it holds no absolute path and moves with its recording.
        self._base = os.path.realpath(path)

    def claim(self) -> None:
        if (marker := self.home / "format").exists() and (text := marker.read_bytes().strip()):
            check_format(int(text) if text.isdigit() else text.decode(errors="replace"), FORMAT, self.path)
        else:
            write_lines(self.home / ".gitignore", ["*"])
            write_lines(marker, [str(FORMAT)])

    @property
    def ignores_case(self) -> bool:
        return (self.home / "FORMAT").exists()

    def _record_file(self, name: str) -> str:
        key = digest(name)
        return f"{self.records}/{key[:2]}/{key[2:]}"

    def records_but(self, names: Iterable[str]) -> Iterator[ResultRecord]:
        own = set(map(self._record_file, names))
        for folder, _, keys in os.walk(self.records):
            files = (f"{folder}/{key}" for key in keys if not key.startswith("."))
            yield from filter(None, (self._load(file) for file in files if file not in own))

    def _load(self, file: str) -> ResultRecord | None:
        try:
            with open(file, "rb") as stream:
                fields = json.load(stream)
        # A power cut can leave a file empty even though it was renamed into place.
        except (FileNotFoundError, ValueError):
            return None
        check_format(fields.pop("format", None), FORMAT, Path(file))
        fields["origin"] = fields["origin"] and os.path.normpath(os.path.join(self._base, fields["origin"]))
        fields["marks"] = Marks(**fields["marks"])
        fields["transcripts"] = Transcripts(fields["transcripts"])
        parts = {"card": DetectorCard(**fields["card"]), "result": _result(fields["result"])}
        return ResultRecord(**fields | parts)

    def read(self, name: str) -> ResultRecord | None:
        return self._load(self._record_file(name))

    def write(self, record: ResultRecord) -> None:
        """The files of the record that it replaces are written anew."""
        old = self.read(record.name)
        views = self.take_back(old) if old and old.result != record.result else {}
        origin = record.origin and os.path.relpath(record.origin, self._base)
        parts = {
            "origin": origin,
            "marks": vars(record.marks),
            "card": vars(record.card),
            "result": as_json(record.result),
        }
        line = json.dumps({"format": FORMAT} | vars(record) | parts)
        write_lines(Path(self._record_file(record.name)), [line])
        self.publish(record, views)

    def forget(self, name: str) -> None:
        os.remove(self._record_file(name))

    def outputs(self, name: str) -> dict[str, Path]:
        """Those that exist, by format."""
        paths = ((format, f"{self.path}/{name}{form.suffix}") for format, form in FORMATS.items())
        return {format: Path(path) for format, path in paths if os.path.lexists(path)}

    def publish(self, record: ResultRecord, views: Views) -> None:
        """Write those for which the record has the words."""
        for format, everything in views.items():
            path, lines = (
                self.path / f"{record.name}{FORMATS[format].suffix}",
                record.lines(format, everything),
            )
            if _holds(path, lines) or record.transcripts < shown_by(format, everything):
                continue
            if os.path.lexists(path) and not _holds(path, record.lines(format, not everything)):
                _set_aside(path, "was not as this batch writes it")
            write_lines(path, lines)

    def take_back(self, record: ResultRecord) -> Views:
        """Delete the files that are the record's own, and say which they were."""
        views = {}
        for format, path in self.outputs(record.name).items():
            if found := [each for each in (False, True) if _holds(path, record.lines(format, each))]:
                path.unlink()
                views[format] = found[0]
        return views

    def withdraw(self, name: str, keep: bool = False) -> None:
        """Take away a result in every format. A user's file is moved aside, and with `keep` any file."""
        if not keep and (record := self.read(name)):
            self.take_back(record)
        for path in self.outputs(name).values():
            _set_aside(path, "may be out of date")
