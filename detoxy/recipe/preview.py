"""What --dry-run prints."""

import shutil
from collections.abc import Iterator

from detoxy.launch.submit import Launcher
from detoxy.recipe.jobs import needs_of
from detoxy.recipe.run import Run


def preview(run: Run, launcher: Launcher) -> Iterator[str]:
    due = sorted(run.due(), key=lambda entry: run.plan.position(entry[0]))
    width = max((len(step.name) for step, _ in due), default=4)
    yield f"{'stage':<5}  {'step':<{width}}  tasks  nodes  threads  GPUs  disk GB  why"
    for step, reason in due:
        (job,) = launcher.allocate([needs_of(step)])
        sizes = f"{job.tasks:>5}  {job.nodes:>5}  {job.threads:>7}  {job.gpus:>4}  {step.disk_gb:>7.1f}"
        yield f"{step.stage:<5}  {step.name:<{width}}  {sizes}  {reason}"
    yield f"{len(due)} steps would run; {len(run.wanted()) - len(due)} are up to date."
    yield from (f"Stage {line.stage} would also run: {line.text}" for line in run.shell_lines())
    existing = next(path for path in (run.layout.root, *run.layout.root.parents) if path.exists())
    yield (
        f"Disk: roughly {sum(step.disk_gb for step, _ in due):,.1f} GB, "
        f"and up to {run.plan.context.profile.cache_gb:g} GB of cached features; "
        f"{shutil.disk_usage(existing).free / 1e9:,.0f} GB are free."
    )
    yield from run.warnings()
    yield from launcher.warnings([needs_of(step) for step, _ in due])
    yield from (f"Missing: {problem}" for problem in run.problems())
