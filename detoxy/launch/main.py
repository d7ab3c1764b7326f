"""The entry point of the launchers in utils/: arguments in, messages and an exit status out."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence

from detoxy.launch import local, node_gpus
from detoxy.launch.request import USAGE, LaunchError, parse
from detoxy.launch.signals import Interrupted

_OPTIONS = """\
Runs COMMAND once for each number in the range, with JOB replaced by it, and waits for all tasks.
  --num-threads N   CPUs for each task
  --gpu N           GPUs for each task; 0 hides them
  --max-jobs-run N  tasks at once, at most
  --mem SIZE        memory for each CPU, such as 4G (clusters only)
  --time LIMIT      time limit, such as 4:00:00 (clusters only)
  --num-nodes N     nodes to reserve; COMMAND starts on the first (clusters only)
  --resubmit N      submit a task again after a time limit or pre-emption, N times at most (clusters only)
  --config FILE     maps these and further options to the scheduler's (clusters only)"""


def main(launcher: str, arguments: Sequence[str]) -> int:
    """Return 0 if every task succeeded, 2 if a signal stopped the launcher, and otherwise 1."""

    def say(message: str) -> None:
        with contextlib.suppress(OSError):  # after a hang-up there is no terminal to write to
            print(f"{launcher}: {message}", file=sys.stderr, flush=True)

    if list(arguments) in (["--help"], ["-h"]):
        print(f"Usage: {launcher} {USAGE}\n{_OPTIONS}")
        return 0
    try:
        if launcher == node_gpus.HOLDER:
            node_gpus.hold(int(arguments[0]), say)
            return 0
        request = parse(arguments)
        if launcher == local.LAUNCHER:
            failed = local.run(request, say)
        else:
            # run.pl starts for every job, and the schedulers' modules would be a third of that time.
            from detoxy.launch import cluster, receipts

            failed = cluster.run(receipts.SCHEDULERS[launcher], request, say)
    except (LaunchError, OSError) as error:
        say(str(error))
        return 1
    except Interrupted as interruption:
        say(str(interruption))
        return 2
    if not failed:
        return 0
    if len(request.tasks) == 1:
        say(f"job failed, log is in {request.log(failed[0])}")
    else:
        say(f"{len(failed)} / {len(request.tasks)} failed, log is in {request.log('*')}")
    return 1
