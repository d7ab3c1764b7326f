"""Why a job in Grid Engine's queue does not start. qstat shows one that never will like any other."""

from __future__ import annotations

import re

from detoxy.launch.scheduler import Phase, TaskState, Unreachable, ask

# In this order, since -clear undoes what comes before it, and the job would be submitted.
_VERIFY = ("qsub", "-clear", "-w", "v", "-b", "y")
_NO_QUEUE = "no suitable queues"
# From qstat(1): disabled, in error, suspended, unreachable or wrongly configured.
_OUT_OF_SERVICE = "dDEsSCuco"
# A dry run knows only those values of a host that never change.
_CONSTANT = re.compile(r"arch|num_proc|\w+_total")
_AT_MOST = {f"{kind}_free": f"{kind}_total" for kind in ("mem", "swap", "virtual")}


def find(job_id: str) -> TaskState:
    """The state of a job that is waiting to start. Raises Unreachable."""
    job = dict(re.findall(r"^([\w ]+): +(.*)$", ask("qstat", "-j", job_id), re.MULTILINE))
    queues = ["-q", job["hard_queue_list"]] if "hard_queue_list" in job else []
    project = ["-P", job["project"]] if "project" in job else []
    wanted = [*_resources(job.get("hard resource_list", "")), *queues]
    if parallel := job.get("parallel environment"):
        name, _, slots = parallel.partition(" range: ")
        wanted += ["-pe", name, slots]
    if refusal := _refusal([*project, *wanted]):
        # On a grid that adds hosts on demand, or that takes no plain job, a refusal proves nothing.
        if "verify_suitable_queues" in job or _refusal(project):
            return TaskState(Phase.ACTIVE, f"too much for the hosts that there are now ({' '.join(wanted)})")
        return TaskState(Phase.STUCK, f"cannot start (no host offers {' '.join(wanted)}: {refusal})")
    try:
        closed = ask("qselect", *queues, "-qs", _OUT_OF_SERVICE).split()
    except Unreachable:  # it fails when it selects none
        return TaskState(Phase.ACTIVE)
    if set(closed) >= set(ask("qselect", *queues).split()):
        return TaskState(Phase.ACTIVE, "held up, as its queues are all out of service (see qstat -f)")
    return TaskState(Phase.ACTIVE)


def _resources(requested: str) -> list[str]:
    """The requests that can be judged on an empty cluster."""
    measured = set(re.findall(r"\b[gh]l:(\w+)=", ask("qhost", "-F")))
    pairs = re.findall(r"([^,=]+)=([^,]*)", requested)
    totals = ((_AT_MOST.get(name, name), value) for name, value in pairs)
    kept = [f"{name}={value}" for name, value in totals if name not in measured or _CONSTANT.fullmatch(name)]
    return ["-l", ",".join(kept)] if kept else []


def _refusal(flags: list[str]) -> str:
    """Grid Engine's first reason why such a job would not start even on an empty cluster, if it has one."""
    try:
        ask(*_VERIFY, *flags, "true")
    except Unreachable as error:
        if _NO_QUEUE in str(error):
            reasons = re.findall(r"cannot run .*?(?= Job \d| verification:)", str(error))
            # It names the queues that the job did not ask for too.
            return next((reason for reason in reasons if "hard queue list" not in reason), _NO_QUEUE)
    return ""
