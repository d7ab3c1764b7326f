"""Running a model over many items, in parts that survive a kill, here or through a Kaldi-style launcher."""

import hashlib
import json
import logging
import math
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detoxy.audio.source import Source, stored_at
from detoxy.errors import UserError
from detoxy.files import Shard, part_size, write_lines
from detoxy.launch.machine import cpu_count
from detoxy.launch.usable_gpus import UsableGpus, select_gpus
from detoxy.launch.words import protect

log = logging.getLogger(__name__)

ITEMS = "items.jsonl"
# Launchers replace this wherever it occurs, so it is not the customary JOB, which a path may well contain.
_TASK = "DETOXY_TASK"
_CLUSTER_TASKS = 8


@dataclass(frozen=True)
class Jobs:
    """With no `cmd` the work is done in this process."""

    cmd: str | None = None
    nj: int | None = None
    ngpu: int | None = None
    precision: str = "auto"
    language: str = "en"


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def stamped(source: Source) -> list[object]:
    """A source's fields, and then what changes when its file appears, goes or is rewritten."""
    stamp = None
    with suppress(OSError, ValueError):
        status = os.stat(stored_at(source.location)[0])
        stamp = [status.st_size, status.st_mtime_ns]
    return [source.location, source.start, source.end, source.channel, source.is_command, stamp]


def _results(folder: Path, pattern: str) -> dict[str, Any]:
    return dict(json.loads(line) for part in folder.glob(pattern) for line in part.read_bytes().splitlines())


def run_model(kind: str, model: str, items: Sequence[Any], out: Path, jobs: Jobs) -> list[Any]:
    """What the worker `kind` gives for each item. Results stay below `out`, so none is computed twice."""
    if not items:
        return []
    # Fetched here, since compute nodes often have no network.
    from detoxy.models.hub import locate

    weights = locate(model).absolute()
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(weights.iterdir())]
    language = [] if jobs.language == "en" else [jobs.language]
    home = out.absolute() / "jobs" / f"{kind}_{digest(str(weights), files, jobs.precision, *language)}"
    keys, known = list(map(digest, items)), _results(home, "*/*.part")
    if due := {key: item for key, item in zip(keys, items, strict=True) if key not in known}:
        folder = home / digest(*due)
        write_lines(folder / ITEMS, map(json.dumps, due.items()))
        if jobs.cmd:
            _launch(
                [kind, str(weights), str(folder)], folder, math.ceil(len(due) / part_size(len(due))), jobs
            )
        else:
            from detoxy.curation.workers import work

            work(kind, weights, folder, jobs.precision, jobs.ngpu, jobs.language, Shard())
        known |= _results(folder, "*.part")
        if lacking := len(due.keys() - known.keys()):
            raise UserError(f"the jobs ended without {lacking} results in {folder}; the same command resumes")
        (folder / ITEMS).unlink()
    return [known[key] for key in keys]


def _launch(arguments: list[str], folder: Path, parts: int, jobs: Jobs) -> None:
    try:
        launcher = shlex.split(jobs.cmd or "") or [""]
    except ValueError as error:
        raise UserError(f"the launcher {jobs.cmd}: {error}") from error
    if not shutil.which(launcher[0]):
        raise UserError(f"the launcher '{launcher[0]}' was not found; check --cmd, and run `. ./path.sh`")
    local = Path(launcher[0]).name == "run.pl"
    usable = select_gpus() if local and jobs.ngpu != 0 else UsableGpus()
    if usable.cause:
        log.warning("%s", usable.warning)
    here = usable.count
    gpus = min(here if jobs.ngpu is None else jobs.ngpu, 1)
    tasks = min(jobs.nj or ((here if gpus and here else cpu_count()) if local else _CLUSTER_TASKS), parts)
    command = [sys.executable, "-m", "detoxy.cli.curate_job", *arguments, "--precision", jobs.precision]
    command += ["--ngpu", str(gpus), "--language", jobs.language, "--shard", f"{_TASK}/{tasks}"]
    # The user's own options come last, and so win.
    resources = [
        "--num-threads",
        str(max(cpu_count() // tasks, 1) if local else 1),
        "--mem",
        "4G",
        "--gpu",
        str(gpus),
    ]
    logs = folder / "log"
    log.info("%s: started, with logs in %s", arguments[0], logs)
    words = [launcher[0], *resources, *launcher[1:], f"{_TASK}=1:{tasks}", str(logs / f"{_TASK}.log")]
    if subprocess.run([*words, *map(protect, command)], stdout=sys.stderr).returncode:
        raise UserError(f"a job failed; its log is in {logs}. The same command resumes")
