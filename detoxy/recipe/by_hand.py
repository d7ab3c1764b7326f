"""The command at the top of a log, given by hand: it does what run.sh would do for that one step."""

import logging
import os
import shlex
import subprocess
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import read_json
from detoxy.recipe import lock
from detoxy.recipe.execute import complete
from detoxy.recipe.records import REDO, Records
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

log = logging.getLogger(__name__)


def repeat(layout: Layout, name: str, given: list[str]) -> int:
    """Return the job's exit status."""
    records = Records(layout)
    if not (layout.job(name).exists() and records.read(name)):
        raise UserError(f"nothing was run: {layout.root} has no record of the step {name}; use run.sh")
    job = read_json(layout.job(name))
    # Another launcher than ours may drop the variable by which utils/job.sh knows a job of run.sh.
    if job["foreign"] and lock.is_running(layout, name):
        os.close(lock.RUN)
        os.execvp(given[0], given)
    lock.take(layout, os.getpid())

    gather = {Path(target): Path(parts) for target, parts in job["gather"].items()}
    if_empty = {Path(path): text for path, text in job["if_empty"].items()}
    step = Step(name, outputs=list(map(Path, job["outputs"])), gather=gather, if_empty=if_empty)
    # One task does the parts of all. The last word of an array job is its share.
    command, ending = job["command"], given[-len(job["command"]) :]
    if gather:
        command, ending = [*command[:-1], "1/1"], [*ending[:-1], "1/1"]
    if command != ending:
        log.info("run.sh last gave %s another command, so this one is run as it is, and not recorded", name)
        return subprocess.call(given)

    record = records.read(name)
    assert record is not None
    if changed := records.changed_input(record) or (record.fingerprint == REDO and "its record"):
        raise UserError(f"nothing was run: {changed} has changed since {name} was started; use run.sh")
    if record.state == "done" and step.outputs and all(path.exists() for path in step.outputs):
        log.info(
            "Nothing to do: %s is finished. To run it again, give run.sh --redo %s", name, shlex.quote(name)
        )
        return 0
    with lock.mark_running(layout, name):
        records.end(step, "started")
        status = subprocess.call(command) or int(not complete(step))
        records.end(step, "failed" if status else "done")
    log.info("%s: %s", name, "failed" if status else "done")
    return status
