"""The state of each step in a work folder. Finding it out writes nothing there."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from detoxy.config.typed import Origin, convert, plain
from detoxy.errors import UserError
from detoxy.files import read_json, write_json
from detoxy.launch.logs import exit_status, tail
from detoxy.recipe import lock
from detoxy.recipe.jobs import logs_of
from detoxy.recipe.records import Records
from detoxy.recipe.request import EVERY_STAGE, Request
from detoxy.recipe.run import Run
from detoxy.versions import check_format
from detoxy.workdir import Layout

FORMAT = 1
_KILLED = "did not finish: "


@dataclass(frozen=True)
class StepStatus:
    name: str
    # None for a step that the last run did not cover.
    stage: int | None
    state: Literal["done", "running", "failed", "stale", "pending"]
    reason: str
    # The one to read first, and for an array job all of them.
    log: Path | None
    logs: list[Path]


@dataclass(frozen=True)
class Status:
    workdir: Path
    # The last call of run.sh, and who is running it if it has not ended.
    command: str | None
    holder: str | None
    steps: list[StepStatus]
    notes: list[str]


def store_request(request: Request, layout: Layout) -> None:
    write_json(layout.request, {"format": FORMAT, "request": plain(request)})


def note_command(request: Request, layout: Layout) -> None:
    """Add to the list of the calls that did work here."""
    layout.logs.mkdir(exist_ok=True)
    with layout.commands.open("a", encoding="utf-8", errors="surrogateescape") as stream:
        command = request.command(request.stage, request.stop_stage)
        stream.write(f"{time.strftime('%F %T')}\t{' '.join(command.splitlines())}\n")


def _last_request(layout: Layout) -> Request | None:
    if not (path := layout.request).exists():
        return None
    stored = read_json(path)
    check_format(stored["format"], FORMAT, path)
    request: Request = convert(Request, stored["request"], Origin(str(path), layout.root))
    return replace(request, workdir=layout.root)


def _failure(log: Path | None) -> str:
    """The scheduler's cause, or else the job's last words."""
    lines = tail(log, 10) if log else []
    if lines and _KILLED in lines[-1]:
        return lines[-1].partition(_KILLED)[2]
    if log and (code := exit_status(log)) and code > 128:
        return f"killed by signal {code - 128}"
    return next((line for line in reversed(lines) if not line.startswith("#")), "")


def _judge(name: str, stage: int | None, why_due: str | None, layout: Layout, records: Records) -> StepStatus:
    # A step is marked as running from before its record says "started" until after it says how it ended.
    record, running = records.read(name), lock.is_running(layout, name)
    if not running and record and record.state == "started":
        record = records.read(name)
    logs = logs_of(layout, name)
    log = next((path for path in logs if exit_status(path) != 0), next(iter(logs), None))

    if running:
        return StepStatus(name, stage, "running", "" if logs else "waiting to start", log, logs)
    if record is None:
        return StepStatus(name, stage, "pending", "", None, [])
    if record.state == "done":
        return StepStatus(name, stage, "stale" if why_due else "done", why_due or "", log, logs)
    reason = "interrupted; the same command resumes it" if record.state == "started" else _failure(log)
    return StepStatus(name, stage, "failed", reason, log, logs)


def _status(layout: Layout) -> Status:
    records, request = Records(layout), _last_request(layout)
    planned: dict[str, tuple[int | None, str | None]] = {}
    notes = []
    if request:
        try:
            run = Run(replace(request, stage=min(request.stage, 0), stop_stage=EVERY_STAGE, redo=""))
            records = run.records
            # Steps of the profile that were not chosen this time are listed if they have ever run.
            others = [step for step in run.plan.steps.values() if records.read(step.name)]
            for step in sorted([*run.wanted(), *others], key=run.plan.position):
                planned[step.name] = step.stage, None if step.every_time else run.reasons.get(step.name)
        except UserError as error:
            notes.append(
                f"changed settings are not shown, since the last run cannot be planned again: {error}"
            )
    current = records.current()
    for name, _ in records.all():
        planned.setdefault(name, (None, None if name in current else "its inputs or outputs have changed"))
    return Status(
        layout.root,
        request.command(request.stage, request.stop_stage) if request else None,
        lock.holder(layout),
        [_judge(name, stage, why_due, layout, records) for name, (stage, why_due) in planned.items()],
        notes,
    )


def status(workdir: Path) -> Status:
    layout = Layout(workdir.resolve())
    if not layout.format.is_file():
        raise UserError(f"{workdir} is not a work folder; expected one that run.sh has used as its --workdir")
    try:
        return _status(layout)
    except FileNotFoundError:
        # A running step has replaced a file between our seeing it and reading it.
        return _status(layout)
