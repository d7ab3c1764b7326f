"""Tries PyTorch on one of a cluster's GPUs, which the login node cannot see, before days go into the data."""

import logging
import os
import shlex
import subprocess
import sys
from functools import partial
from importlib.metadata import version

from detoxy.config.profile import ROOT
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.launch.logs import tail
from detoxy.launch.processes import end_with
from detoxy.launch.usable_gpus import WORKS, probe_command, verdicts
from detoxy.launch.words import protect
from detoxy.workdir import Layout

log = logging.getLogger(__name__)

_RESOURCES = ("--num-threads", "1", "--mem", "2048M", "--gpu", "1")


def check_cluster_gpus(launcher: list[str], layout: Layout) -> None:
    """A pass holds until the build of PyTorch or the launcher changes, so a run resumes without queueing."""
    passed, path = layout.records / "gpus.checked", layout.logs / "check_gpus.log"
    setting = shlex.join([version("torch"), os.path.basename(launcher[0]), *launcher[1:]])
    if passed.exists() and passed.read_text("utf-8") == f"{setting}\n":
        return
    log.info("Trying PyTorch on a GPU of the cluster, log in %s", path)
    path.unlink(missing_ok=True)
    job = subprocess.run(
        [*launcher, *_RESOURCES, str(path), *map(protect, probe_command(1))],
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        preexec_fn=partial(end_with, os.getpid()),
    )
    if job.returncode:
        cause = verdicts("\n".join(tail(path, 20))).get(0, WORKS)
        if cause != WORKS:
            raise UserError(f"on the cluster's GPU nodes, {cause}. To run on CPUs, give --ngpu 0")
        raise UserError(
            "a trial job with one GPU failed; check the partition or queue for GPUs in conf/slurm.conf or "
            "conf/queue.conf. To run on CPUs, give --ngpu 0"
        )
    write_lines(passed, [setting])
