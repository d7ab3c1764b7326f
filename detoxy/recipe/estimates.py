"""From the work that a step declares to a rough time on the cores or GPUs that its job gets."""

from collections.abc import Iterator, Sequence

from detoxy.launch.submit import Allocation, Launcher
from detoxy.recipe.jobs import needs_of
from detoxy.recipe.step import Step

# The threads that do as much as a V100: see docs/recipe.md.
_THREADS_IN_A_GPU = 135
_UNITS = (("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60))
_TOO_LONG_ON_A_CPU_SECONDS = 86400


def wall_seconds(step: Step, job: Allocation) -> float | None:
    if step.cpu_seconds is None:
        return None
    # An array job gets the spare cores whether or not it can use them.
    threads = job.threads if step.resources.gpu or step.resources.threads > 1 else 1
    return step.cpu_seconds / (job.tasks * job.nodes * (job.gpus * _THREADS_IN_A_GPU or threads))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "?"
    for unit, length in _UNITS:
        if seconds >= 1.5 * length:
            return f"{float(f'{seconds / length:.2g}'):,.0f} {unit}"
    return "1 min" if seconds >= 45 else "< 1 min"


def gpu_warnings(steps: Sequence[Step], launcher: Launcher) -> Iterator[str]:
    """Of GPUs that cannot be used, and of jobs that are hopeless without one."""
    yield from launcher.warnings([needs_of(step) for step in steps])
    for step in steps:
        (job,) = launcher.allocate([needs_of(step)])
        if (
            step.resources.gpu
            and not job.gpus
            and (seconds := wall_seconds(step, job) or 0) > _TOO_LONG_ON_A_CPU_SECONDS
        ):
            yield f"{step.name} is meant for GPUs, and with no GPU it would take roughly {duration(seconds)}"
