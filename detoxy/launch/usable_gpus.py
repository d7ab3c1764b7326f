"""The GPUs that PyTorch can use, for programs that only start jobs and do not load PyTorch themselves."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from dataclasses import dataclass

from detoxy.launch import machine

WORKS = "works"
# A driver that has lost a GPU may never answer.
_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class UsableGpus:
    count: int = 0
    # Why the machine's other GPUs are of no use, if it has any.
    cause: str = ""

    @property
    def warning(self) -> str:
        if not self.cause:
            return ""
        return f"{'Leaving some GPUs unused' if self.count else 'Running on the CPU'}: {self.cause}"


def probe_command(count: int) -> list[str]:
    """Prints a line for each of the first `count` GPUs, and fails unless they all work."""
    return [sys.executable, "-P", "-m", "detoxy.models.cuda", str(count)]


def verdicts(output: str) -> dict[int, str]:
    """What the probe has said of each GPU: `WORKS`, or why not."""
    return {int(index): text for index, text in re.findall(r"^cuda:(\d+): (.*)", output, re.MULTILINE)}


def select_gpus() -> UsableGpus:
    """Count this machine's GPUs that work, and hide the others from the programs that are started later."""
    if not (ids := machine.gpu_ids()):
        return UsableGpus()
    try:
        probe = subprocess.run(
            probe_command(len(ids)),
            env=os.environ | machine.showing(ids),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return UsableGpus(0, f"CUDA did not start within {_TIMEOUT_SECONDS} s")
    found = verdicts(probe.stdout)
    last_words = probe.stderr.strip().rpartition("\n")[2] or f"exit status {probe.returncode}"
    states = {gpu: found.get(index, f"PyTorch failed: {last_words}") for index, gpu in enumerate(ids)}
    usable = [gpu for gpu, state in states.items() if state == WORKS]
    if usable != ids:
        os.environ.update(machine.showing(usable))
    causes = dict.fromkeys(state for state in states.values() if state != WORKS)
    return UsableGpus(len(usable), ". ".join(causes))
