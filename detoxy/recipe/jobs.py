"""How a step becomes a job for a Kaldi-style launcher."""

import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from detoxy.config.profile import ROOT
from detoxy.config.schema import Cluster
from detoxy.launch.submit import Allocation, ClusterSizes, Launcher, Needs, Submission
from detoxy.recipe.request import Request
from detoxy.recipe.scripts import program
from detoxy.recipe.step import Step
from detoxy.workdir import Layout


def logs_of(layout: Layout, name: str) -> list[Path]:
    """The logs that the step has left, in the order of its tasks."""
    pattern = re.compile(rf"{re.escape(name)}(?:\.(\d+))?\.log")
    matches = filter(None, (pattern.fullmatch(path.name) for path in layout.logs.glob("*.log")))
    # The log of the step `train_v1.2` looks like that of a task of `train_v1`.
    own = (m for m in matches if not (m[1] and layout.record(f"{name}.{m[1]}").exists()))
    return [layout.logs / match[0] for match in sorted(own, key=lambda match: int(match[1] or 0))]


def launcher_for(cmd: str, request: Request, cluster: Cluster) -> Launcher:
    sizes = ClusterSizes(**asdict(cluster))
    return Launcher(
        cmd, nj=request.nj, ngpu=request.ngpu, nodes=request.nodes, cluster=sizes, start=request.start
    )


def needs_of(step: Step) -> Needs:
    return Needs(
        **asdict(step.resources), array=bool(step.gather), most_ranks=step.ranks, resumes=step.resumes
    )


@dataclass(frozen=True)
class Job:
    step: Step
    size: Allocation
    layout: Layout

    @property
    def command(self) -> list[str]:
        step = self.step
        command = program(step.line)
        command += [str(self.layout.settings(step.name))] if step.settings is not None else []
        command += map(str, (*step.arguments, *step.options))
        command += ["--ngpu", str(self.size.gpus)] if step.resources.gpu else []
        return command + (["--shard", self.size.shard] if step.gather else [])

    @property
    def submission(self) -> Submission:
        """Through utils/job.sh, so that the command in the log works by hand as well."""
        layout, name = self.layout, self.step.name
        wrapper = [
            "env",
            f"DETOXY_ENV={sys.prefix}",
            ROOT / "utils" / "job.sh",
            self.step.line.folder,
            layout.root,
        ]
        return Submission(
            name,
            self.command,
            layout.logs,
            self.size,
            meeting=layout.meeting(name),
            lock=layout.jobs_lock,
            wrapper=[*map(str, wrapper), name],
        )


def size_jobs(steps: Sequence[Step], launcher: Launcher, layout: Layout) -> list[Job]:
    """Size steps that may run side by side, the largest first."""
    sizes = launcher.allocate([needs_of(step) for step in steps])
    jobs = [Job(step, size, layout) for step, size in zip(steps, sizes, strict=True)]
    return sorted(jobs, key=lambda job: -job.size.threads * job.size.tasks)
