"""What a work folder remembers: for each step, what it was made from and how it ended."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from detoxy.config.typed import Origin, convert, plain
from detoxy.errors import UserError
from detoxy.files import read_json, remove, write_json
from detoxy.recipe.clearing import clear
from detoxy.recipe.moving import Places
from detoxy.recipe.step import Step
from detoxy.versions import check_format
from detoxy.workdir import Layout

# Format 1 has no steps/places and no `watch` in a record, which `claim` adds. It calls `about` "row".
FORMAT = 2
_ABSENT = "absent"
# In place of a fingerprint, so that no step agrees with it.
REDO = "--redo"


@dataclass(frozen=True)
class Record:
    """Paths inside the work folder are relative to it, so that the folder can move."""

    state: Literal["started", "failed", "done"]
    fingerprint: str
    inputs: dict[str, str]
    outputs: list[str]
    about: Any = None
    watch: str | None = None

    def agrees_with(self, now: "Record") -> bool:
        return self.fingerprint == now.fingerprint and (self.watch in (None, now.watch) or not now.watch)


def _relative(value: Any, root: Path) -> Any:
    if isinstance(value, Path):
        return str(value.relative_to(root) if value.is_relative_to(root) else value)
    return value


def describe(step: Step, root: Path, place: Callable[[Path], Path] = Path) -> str:
    """All that decides a step's result, but for the contents of its inputs."""
    arguments = [_relative(argument, root) for argument in step.arguments]
    # Or a release that adds a key would put every trained model out of date.
    settings = plain(step.settings, defaults=False, place=place)
    revision = [] if step.revision in (None, 1) else [step.revision]
    return json.dumps([step.script, arguments, settings, plain(step.signature), *revision], sort_keys=True)


class Records:
    def __init__(self, layout: Layout) -> None:
        self.root, self.folder = layout.root, layout.records
        self._record = layout.record
        self._marker, self._digest_file = layout.format, layout.digests
        if self._marker.exists():
            check_format(read_json(self._marker), FORMAT, self.root)
        self._places = Places(layout)
        self._digests = read_json(self._digest_file) if self._digest_file.exists() else {}

    def claim(self, steps: Collection[Step]) -> None:
        """Make the folder a work folder, of this format and for this place."""
        if not self._marker.exists():
            self._check_unused(steps)
        write_json(self._marker, FORMAT)
        self._places.settle()
        for step in steps:
            if (record := self.read(step.name)) and record.agrees_with(now := self._now(step)):
                # An input outside the folder, such as a file of conf/, may have moved as well.
                renewed = replace(record, inputs=now.inputs, about=now.about, watch=now.watch or record.watch)
                if renewed != record:
                    self._write(step.name, renewed)

    def _check_unused(self, steps: Collection[Step]) -> None:
        owned = (
            path.relative_to(self.root)
            for step in steps
            for path in step.owned
            if path.is_relative_to(self.root)
        )
        for name in sorted({path.parts[0] for path in owned}):
            if (self.root / name).exists():
                raise UserError(
                    f"{self.root} already has '{name}' and is not a work folder; choose another --workdir"
                )

    def digest(self, path: Path) -> str:
        """A hash of a file, or of the files in a folder. A file is read again only if it was touched."""
        if path.is_dir():
            files = sorted(
                file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")
            )
            return _hash([(file.name, self.digest(file)) for file in files])
        if not path.exists():
            return _ABSENT
        status, key = path.stat(), _relative(path, self.root)
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self._digests.get(key, [])[:3] != stamp:
            self._digests[key] = [*stamp, self._contents(path)]
        return str(self._digests[key][3])

    def _contents(self, path: Path) -> str:
        if self._places.is_moved_table(path):
            digest = hashlib.sha256()
            for line in self._places.lines(path, self._places.first):
                digest.update(line)
            return digest.hexdigest()
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def save_digests(self) -> None:
        write_json(self._digest_file, self._digests)

    def read(self, name: str) -> Record | None:
        path = self._record(name)
        if not path.exists():
            return None
        stored = read_json(path)
        if "row" in stored:
            stored["about"] = stored.pop("row")
        record: Record = convert(Record, stored, Origin(str(path), self.root))
        return record

    def all(self) -> Iterator[tuple[str, Record]]:
        for path in sorted(self.folder.glob("*.json")):
            if record := self.read(path.stem):
                yield path.stem, record

    def _now(self, step: Step) -> Record:
        def digests(paths: Iterable[Path]) -> dict[str, str]:
            return {_relative(path, self.root): self.digest(path) for path in paths}

        inputs, optional = digests([*step.inputs, *step.sources]), digests(step.optional)
        present = [f"{Path(path).name} {digest}" for path, digest in optional.items() if digest != _ABSENT]
        described = describe(step, self.root, self._places.at_first)
        fingerprint = _hash([described, [*inputs.values(), *present]])
        outputs = [_relative(path, self.root) for path in step.outputs]
        return Record("started", fingerprint, inputs | optional, outputs, plain(step.about), step.watch)

    def why_due(self, step: Step) -> str | None:
        """None if the step is fresh, supposing that those before it are."""
        record = self.read(step.name)
        if record is None:
            return "not run yet"
        if record.fingerprint == REDO:
            return REDO
        now = self._now(step)
        if record.fingerprint != now.fingerprint:
            changed = [
                path for path, digest in now.inputs.items() if record.inputs.get(path, digest) != digest
            ]
            if changed:
                return f"{changed[0]} changed"
            return f"its settings {'or revision ' if (step.revision or 1) > 1 else ''}changed"
        if not record.agrees_with(now):
            return "its arguments changed" if step.line.arguments else "a file that it reads changed"
        if record.state != "done":
            return "failed" if record.state == "failed" else "unfinished"
        return next(
            (f"{_relative(path, self.root)} is missing" for path in step.outputs if not path.exists()), None
        )

    def changed_input(self, record: Record) -> str | None:
        changed = (path for path, digest in record.inputs.items() if self.digest(self.root / path) != digest)
        return next(changed, None)

    def current(self) -> dict[str, Record]:
        """The finished steps, of any run, that still stand on what they were made from."""
        records = dict(self.all())
        makers = {output: name for name, record in records.items() for output in record.outputs}

        @cache
        def stands(name: str) -> bool:
            record = records[name]
            return (
                record.state == "done"
                and all((self.root / path).exists() for path in record.outputs)
                and not self.changed_input(record)
                and all(stands(makers[path]) for path in record.inputs if path in makers)
            )

        return {name: record for name, record in records.items() if stands(name)}

    def outdate(self, name: str) -> None:
        """Have a step run again from nothing, even if this run is stopped before it comes to that step."""
        if record := self.read(name):
            self._write(name, replace(record, fingerprint=REDO))

    def begin(self, step: Step) -> None:
        """Clear what a different run of the step left, and note that this one has started."""
        before, now = self.read(step.name), self._now(step)
        if before is None or not before.agrees_with(now):
            # Records go first, so that a kill half way through clearing leaves none vouching for the rest.
            # Under another profile, a step of another name may have written the same files.
            for name, other in self.all():
                if name == step.name or not set(other.outputs).isdisjoint(now.outputs):
                    remove(self._record(name))
            clear(step)
        self._write(step.name, now)

    def end(self, step: Step, state: Literal["started", "failed", "done"]) -> None:
        record = self.read(step.name)
        assert record is not None, "begin() comes first"
        self._write(step.name, replace(record, state=state))

    def _write(self, name: str, record: Record) -> None:
        write_json(self._record(name), plain(record))
        self.save_digests()


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
