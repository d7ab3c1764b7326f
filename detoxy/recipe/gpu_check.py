"""Tries PyTorch on one of a cluster's GPUs, which the login node cannot see, before days go into the data."""

import logging
import os
import shlex
from importlib.metadata import version

from detoxy.config.profile import ROOT
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.launch.logs import tail
from detoxy.launch.request import LaunchError
from detoxy.launch.submit import Allocation, Launcher, Submission
from detoxy.launch.usable_gpus import WORKS, probe_command, verdicts
from detoxy.workdir import Layout

log = logging.getLogger(__name__)


def check_cluster_gpus(launcher: Launcher, layout: Layout) -> None:
    """A pass holds until the build of PyTorch or the launcher changes, so a run resumes without queueing."""
    job = Submission("check_gpus", probe_command(1), layout.logs, Allocation(gpus=1))
    passed, path = layout.checked_gpus, job.log(1)
    setting = shlex.join([version("torch"), os.path.basename(launcher.words[0]), *launcher.words[1:]])
    if passed.exists() and passed.read_text("utf-8") == f"{setting}\n":
        return
    log.info("Trying PyTorch on a GPU of the cluster, log in %s", path)
    try:
        launcher.run(job, ROOT)
    except LaunchError:
        cause = verdicts("\n".join(tail(path, 20))).get(0, WORKS)
        if cause != WORKS:
            raise UserError(f"on the cluster's GPU nodes, {cause}. To run on CPUs, give --ngpu 0") from None
        raise UserError(
            "a trial job with one GPU failed; check the partition or queue for GPUs in conf/slurm.conf or "
            "conf/queue.conf. To run on CPUs, give --ngpu 0"
        ) from None
    write_lines(passed, [setting])
