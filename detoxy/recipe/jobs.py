"""How a step becomes a call of a Kaldi-style launcher."""

import logging
import math
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detoxy.config.profile import ROOT
from detoxy.config.schema import Asr, Cluster, EndToEnd, Pretrain, TextModel
from detoxy.errors import UserError
from detoxy.launch.machine import cpu_count, memory_bytes
from detoxy.launch.usable_gpus import UsableGpus, select_gpus
from detoxy.launch.words import protect
from detoxy.recipe.gpu_check import check_cluster_gpus
from detoxy.recipe.lock import jobs_lock
from detoxy.recipe.request import Request
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

log = logging.getLogger(__name__)

# Launchers replace this wherever it occurs, so it is not the customary JOB, which a path may well contain.
TASK = "DETOXY_TASK"
# A step that starts from nothing each time may get past a pre-emption, but never past its time limit.
_RESUBMISSIONS_WITHOUT_RESUMING = 2


def logs_of(layout: Layout, name: str) -> list[Path]:
    """The logs that the step has left, in the order of its tasks."""
    pattern = re.compile(rf"{re.escape(name)}(?:\.(\d+))?\.log")
    matches = filter(None, (pattern.fullmatch(path.name) for path in layout.logs.glob("*.log")))
    # The log of the step `train_v1.2` looks like that of a task of `train_v1`.
    own = (m for m in matches if not (m[1] and (layout.records / f"{name}.{m[1]}.json").exists()))
    return [layout.logs / match[0] for match in sorted(own, key=lambda match: int(match[1] or 0))]


def most_ranks(step: Step) -> int:
    """How many shares an update can be cut into without changing it."""
    config = step.settings
    if not step.distributed:
        return 1
    if isinstance(config, EndToEnd | TextModel):
        return config.training.batch_size
    assert isinstance(config, Pretrain | Asr)
    # A value that makes no sense is for the step itself to report.
    with suppress(AttributeError, TypeError, ValueError):
        published = (config.fairseq.get("distributed_training") or {}).get("distributed_world_size", 1)
        frequency = (config.fairseq.get("optimization") or {}).get("update_freq", 1)
        return max(int(published) * int(min(frequency) if isinstance(frequency, list) else frequency), 1)
    return 1


@dataclass(frozen=True)
class Job:
    step: Step
    tasks: int
    # Of each task, on each of its nodes.
    threads: int
    gpus: int
    layout: Layout
    nodes: int = 1
    resubmissions: int = 0
    # Whether the job must hold the work folder by itself, since its launcher may die and leave it running.
    holds_lock: bool = False

    @property
    def settings(self) -> Path:
        return self.layout.records / f"{self.step.name}.yaml"

    @property
    def memory_gb(self) -> int:
        """Like its threads, a step's memory is that of one rank."""
        return self.step.resources.memory_gb * max(self.gpus, 1)

    def log(self, task: int | str) -> Path:
        return self.layout.logs / (
            f"{self.step.name}.{task}.log" if self.step.gather else f"{self.step.name}.log"
        )

    def logs(self) -> list[Path]:
        return [self.log(task) for task in range(1, self.tasks + 1)]

    def words(self) -> list[str]:
        """What follows the launcher's name."""
        step = self.step
        command = [sys.executable, f"local/{step.script}.py"]
        command += [str(self.settings)] if step.settings is not None else []
        command += map(str, (*step.arguments, *step.options))
        command += ["--ngpu", str(self.gpus)] if step.resources.gpu else []
        command += ["--shard", f"{TASK}/{self.tasks}"] if step.gather else []
        if self.nodes > 1:
            scratch = self.layout.records / f"{step.name}.nodes"
            command = [sys.executable, "-m", "detoxy.launch.nodes", str(self.nodes), str(scratch), *command]
        if self.holds_lock:
            command = ["flock", "--no-fork", "--shared", str(jobs_lock(self.layout)), *command]
        # Kaldi's conf files take --mem to be per thread.
        megabytes = math.ceil(self.memory_gb * 1024 / self.threads)
        return [
            *("--num-threads", str(self.threads), "--mem", f"{megabytes}M", "--gpu", str(self.gpus)),
            *(["--num-nodes", str(self.nodes)] if self.nodes > 1 else []),
            *(["--resubmit", str(self.resubmissions)] if self.resubmissions else []),
            *([f"{TASK}=1:{self.tasks}"] if step.gather else []),
            str(self.log(TASK)),
            *map(protect, command),
        ]


class Launcher:
    """A value of $cmd, with the sizes of the jobs that it is given."""

    def __init__(self, cmd: str, request: Request, cluster: Cluster) -> None:
        try:
            self.words = shlex.split(cmd) or [""]
        except ValueError as error:
            raise UserError(f"the launcher {cmd}: {error}") from error
        name = self.words[0]
        found = shutil.which(request.start / name) if "/" in name else None
        if not (found := found or shutil.which(ROOT / name if "/" in name else name)):
            raise UserError(f"the launcher '{name}' was not found; check --cmd and cmd.sh")
        self.words[0] = found
        self.is_local = Path(name).name == "run.pl"
        self.is_ours = Path(found).resolve().parent == ROOT / "utils"
        self.resubmissions = cluster.resubmissions if self.is_ours and not self.is_local else 0
        self.nodes = request.nodes or (1 if self.is_local else cluster.nodes)
        self.cores = cpu_count()
        self.memory_gb = memory_bytes() / 2**30
        self.nj = request.nj or (self.cores if self.is_local else cluster.nj)
        self._asked_gpus = cluster.ngpu if request.ngpu is None and not self.is_local else request.ngpu

    @cached_property
    def _gpus_here(self) -> UsableGpus:
        """Asking PyTorch takes seconds, so only a step that can use a GPU should come here."""
        return select_gpus()

    @property
    def ngpu(self) -> int:
        return self._gpus_here.count if self._asked_gpus is None else self._asked_gpus

    def warnings(self, steps: list[Step]) -> list[str]:
        """Of GPUs on this machine that the steps would use if they could."""
        wanted = self.is_local and self._asked_gpus != 0 and any(step.resources.gpu for step in steps)
        return [self._gpus_here.warning] if wanted and self._gpus_here.cause else []

    def check(self, steps: list[Step], layout: Layout) -> None:
        """Called before any work, so that a lack of GPUs does not come to light stages later."""
        jobs = self.jobs(steps, layout)
        for warning in self.warnings(steps):
            log.warning("%s", warning)
        if not self.is_local and any(job.gpus for job in jobs):
            check_cluster_gpus(self.words, layout)

    def _ranks(self, step: Step) -> tuple[int, int]:
        """The nodes of a task, and its GPUs on each."""
        most = most_ranks(step)
        gpus = min(self.ngpu, most) if step.resources.gpu else 0
        if self.is_local and gpus and self.ngpu > (here := self._gpus_here).count:
            raise UserError(
                f"--ngpu is {self.ngpu}, but this machine has {here.count} that PyTorch can use"
                + (f": {here.cause}" if here.cause else "")
            )
        nodes = min(self.nodes, most // max(gpus, 1))
        # In a run with GPUs, a step that takes none is too small to spread.
        if nodes > 1 and not gpus and self.ngpu:
            nodes = 1
        if self.is_local and gpus and nodes > 1:
            raise UserError(
                f"--nodes is {self.nodes}, but run.pl has only this machine's GPUs; "
                "choose a cluster in cmd.sh, or try the ranks out on the CPU with --ngpu 0"
            )
        return nodes, gpus

    def jobs(self, steps: list[Step], layout: Layout) -> list[Job]:
        """Size steps that may run side by side, the largest first."""
        wide = sum(step.resources.threads > 1 for step in steps)
        jobs = []
        for step in steps:
            nodes, gpus = self._ranks(step)
            tasks = self.nj if step.gather else 1
            threads = step.resources.threads * max(gpus, 1)
            if self.is_local and step.gather:
                fit = max(int(self.memory_gb // step.resources.memory_gb), 1)
                tasks = min(tasks, fit, self.ngpu if gpus else tasks)
                threads = max(self.cores // tasks, 1)
            elif self.is_local and threads > 1:
                # A step that can use several cores takes its share of them all.
                threads = min(max(threads, self.cores // wide), max(self.cores // nodes, 1))
            resubmissions = self.resubmissions
            if not (step.gather or step.resumes):
                resubmissions = min(resubmissions, _RESUBMISSIONS_WITHOUT_RESUMING)
            holds_lock = not (self.is_ours or self.is_local)
            jobs.append(Job(step, tasks, threads, gpus, layout, nodes, resubmissions, holds_lock))
        return sorted(jobs, key=lambda job: -job.threads * job.tasks)

    def has_room(self, job: Job, running: list[Job]) -> bool:
        """A cluster's scheduler decides for itself. Locally, jobs share the cores, memory and GPUs."""
        if not (self.is_local and running):
            return True
        jobs = [*running, job]
        return (
            sum(each.tasks * each.nodes * each.threads for each in jobs) <= self.cores
            and sum(each.tasks * each.nodes * each.memory_gb for each in jobs) <= self.memory_gb
            and (not job.gpus or sum(each.tasks * each.gpus for each in jobs) <= self.ngpu)
        )
