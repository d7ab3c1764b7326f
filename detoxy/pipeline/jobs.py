"""How a step becomes a call of a Kaldi-style launcher."""

import math
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from detoxy.config.profile import ROOT
from detoxy.config.schema import Cluster
from detoxy.errors import UserError
from detoxy.launch.machine import cpu_count, gpu_ids
from detoxy.launch.words import protect
from detoxy.pipeline.layout import Layout
from detoxy.pipeline.request import Request
from detoxy.pipeline.step import Step

# Launchers replace this wherever it occurs, so it is not the customary JOB, which a path may well contain.
TASK = "DETOXY_TASK"


@dataclass(frozen=True)
class Job:
    step: Step
    tasks: int
    threads: int
    gpus: int
    layout: Layout

    @property
    def settings(self) -> Path:
        return self.layout.records / f"{self.step.name}.yaml"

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
        # Kaldi's conf files take --mem to be per thread.
        megabytes = math.ceil(step.resources.memory_gb * 1024 / self.threads)
        return [
            *("--num-threads", str(self.threads), "--mem", f"{megabytes}M", "--gpu", str(self.gpus)),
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
        self.cores = cpu_count()
        self.memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        self.nj = request.nj or (self.cores if self.is_local else cluster.nj)
        self.available = len(gpu_ids()) if self.is_local else cluster.ngpu
        self.ngpu = self.available if request.ngpu is None else request.ngpu

    def jobs(self, steps: list[Step], layout: Layout) -> list[Job]:
        """Size steps that may run side by side, the largest first."""
        wide = sum(step.resources.threads > 1 for step in steps)
        jobs = []
        for step in steps:
            gpus = (self.ngpu if step.distributed else min(self.ngpu, 1)) if step.resources.gpu else 0
            if self.is_local and gpus and self.ngpu > self.available:
                raise UserError(f"--ngpu is {self.ngpu}, but this machine shows {self.available} GPUs")
            tasks = self.nj if step.gather else 1
            threads = step.resources.threads * max(gpus, 1)
            if self.is_local and step.gather:
                fit = max(int(self.memory_gb // step.resources.memory_gb), 1)
                tasks = min(tasks, fit, self.ngpu if gpus else tasks)
                threads = max(self.cores // tasks, 1)
            elif self.is_local and threads > 1:
                # A step that can use several cores takes its share of them all.
                threads = min(max(threads, self.cores // wide), self.cores)
            jobs.append(Job(step, tasks, threads, gpus, layout))
        return sorted(jobs, key=lambda job: -job.threads * job.tasks)

    def has_room(self, job: Job, running: list[Job]) -> bool:
        """A cluster's scheduler decides for itself. Locally, jobs share the cores, memory and GPUs."""
        if not (self.is_local and running):
            return True
        jobs = [*running, job]
        return (
            sum(each.tasks * each.threads for each in jobs) <= self.cores
            and sum(each.tasks * each.step.resources.memory_gb for each in jobs) <= self.memory_gb
            and sum(each.tasks * each.gpus for each in jobs) <= self.ngpu
        )
