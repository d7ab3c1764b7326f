"""Running a model over many items, in parts that survive a kill, here or through a Kaldi-style launcher."""

import hashlib
import json
import logging
import math
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detoxy.errors import UserError
from detoxy.files import Shard, part_size, write_lines
from detoxy.launch.machine import cpu_count, gpu_ids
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


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def run_model(kind: str, model: str, items: Sequence[Any], out: Path, jobs: Jobs) -> list[Any]:
    """What the worker `kind` gives for each item. Results stay below `out`, under all that decides them."""
    if not items:
        return []
    # Fetched here, since compute nodes often have no network.
    from detoxy.models.hub import locate

    weights = locate(model).absolute()
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(weights.iterdir())]
    folder = out.absolute() / "jobs" / f"{kind}_{digest(str(weights), files, jobs.precision, items)}"
    parts = math.ceil(len(items) / part_size(len(items)))
    if len(list(folder.glob("*.part"))) < parts:
        write_lines(folder / ITEMS, map(json.dumps, items))
        if jobs.cmd:
            _launch([kind, str(weights), str(folder)], folder, parts, jobs)
        else:
            from detoxy.curation.workers import work

            work(kind, weights, folder, jobs.precision, jobs.ngpu, Shard())
    results = [
        json.loads(line) for part in sorted(folder.glob("*.part")) for line in part.read_bytes().splitlines()
    ]
    if len(results) != len(items):
        raise UserError(
            f"the jobs left {len(results)} results for {len(items)} items in {folder}; run it again"
        )
    (folder / ITEMS).unlink(missing_ok=True)
    return results


def _launch(arguments: list[str], folder: Path, parts: int, jobs: Jobs) -> None:
    try:
        launcher = shlex.split(jobs.cmd or "") or [""]
    except ValueError as error:
        raise UserError(f"the launcher {jobs.cmd}: {error}") from error
    if not shutil.which(launcher[0]):
        raise UserError(f"the launcher '{launcher[0]}' was not found; check --cmd, and run `. ./path.sh`")
    local = Path(launcher[0]).name == "run.pl"
    here = len(gpu_ids()) if local else 0
    gpus = min(here if jobs.ngpu is None else jobs.ngpu, 1)
    tasks = min(jobs.nj or ((here if gpus and here else cpu_count()) if local else _CLUSTER_TASKS), parts)
    command = [sys.executable, "-m", "detoxy.cli.curate_job", *arguments, "--precision", jobs.precision]
    command += ["--ngpu", str(gpus), "--shard", f"{_TASK}/{tasks}"]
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
    log.info("%s: %d tasks, logs in %s", arguments[0], tasks, logs)
    words = [launcher[0], *resources, *launcher[1:], f"{_TASK}=1:{tasks}", str(logs / f"{_TASK}.log")]
    if subprocess.run([*words, *map(protect, command)], stdout=sys.stderr).returncode:
        raise UserError(f"a job failed; its log is in {logs}. The same command resumes")
