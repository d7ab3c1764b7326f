"""What --dry-run prints."""

import shutil
from collections.abc import Iterator

from detoxy.launch.submit import Launcher
from detoxy.recipe.estimates import duration, gpu_warnings, wall_seconds
from detoxy.recipe.jobs import needs_of
from detoxy.recipe.run import Run

_HEADINGS = ("tasks", "nodes", "threads", "GPUs", "memory GB", "disk GB", "rough time")


def preview(run: Run, launcher: Launcher) -> Iterator[str]:
    due = sorted(run.due(), key=lambda entry: run.plan.position(entry[0]))
    steps, seconds, gpus = [step for step, _ in due], 0.0, 0
    width = max((len(step.name) for step in steps), default=4)
    yield "  ".join(["stage", f"{'step':<{width}}", *_HEADINGS, "why"])
    for step, reason in due:
        (job,) = launcher.allocate([needs_of(step)])
        seconds += (wall := wall_seconds(step, job)) or 0
        gpus += job.gpus
        disk = "?" if step.disk_gb is None else f"{step.disk_gb:.2f}"
        values = (job.tasks, job.nodes, job.threads, job.gpus, job.memory_gb, disk, duration(wall))
        cells = (f"{value:>{len(heading)}}" for value, heading in zip(values, _HEADINGS, strict=True))
        yield "  ".join([f"{step.stage:<5}", f"{step.name:<{width}}", *cells, reason])
    yield f"{len(due)} steps would run; {len(run.wanted()) - len(due)} are up to date."
    yield from (f"Stage {line.stage} would also run: {line.text}" for line in run.shell_lines())
    if seconds:
        yield f"Time: roughly {duration(seconds)}, one job after another. It can be several times out."
    if seconds and gpus:
        yield "Every GPU is counted as a V100. For a newer one, see the cost of `paper` in docs/cluster.md."
    existing = next(path for path in (run.layout.root, *run.layout.root.parents) if path.exists())
    yield (
        f"Disk: roughly {sum(step.disk_gb or 0 for step in steps):,.1f} GB, "
        f"and up to {run.plan.context.profile.cache_gb:g} GB of cached features; "
        f"{shutil.disk_usage(existing).free / 1e9:,.0f} GB are free."
    )
    yield from run.warnings()
    yield from gpu_warnings(steps, launcher)
    yield from (f"Missing: {problem}" for problem in run.problems())
