"""Guardian processes, which outlive a killed launcher just long enough to clean up after it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from detoxy.launch.signals import STOP_SIGNALS

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


class Lifeline:
    """A pipe that becomes readable in guardians when the launcher is gone, however it ended."""

    def __init__(self) -> None:
        self.reader, self._writer = os.pipe()

    def fork(self, guardian: Callable[[], int]) -> int:
        """Run `guardian` in a child whose exit status is its result, and return the child's pid."""
        # Held back until the child makes its own `Signals`; the launcher's handlers would swallow them.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        pid = os.fork()
        if pid:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return pid
        status = 1
        try:
            os.close(self._writer)
            os.setsid()  # out of reach of a SIGKILL sent to the launcher's whole process group
            status = guardian()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)


def adopt_orphans() -> None:
    """Keep descendants in this process's tree even after their parents have ended."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_with(parent: int) -> None:
    """Have this process sent TERM when its parent, whose pid is `parent`, ends in any way."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    try:
        os.kill(parent, 0)
    except ProcessLookupError:  # it ended before we asked
        os._exit(128 + signal.SIGTERM)


def signal_tree(group: int, number: signal.Signals) -> None:
    """Signal a process group, and those of our descendants that have left it, as torchrun's workers do."""
    strays = _descendants_outside(group)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
    for pid in strays:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def reap(statuses: dict[int, int]) -> bool:
    """Note the status of each ended child, as a shell would report it. Return whether children remain."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return False
        if not pid:
            return True
        statuses[pid] = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _descendants_outside(group: int) -> list[int]:
    children = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):  # it may end while we look
            _state, parent, its_group = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:3]
            children[int(parent)].append((int(folder.name), int(its_group)))
    strays, parents = [], [os.getpid()]
    while parents:
        for pid, pid_group in children.pop(parents.pop(), []):
            parents.append(pid)
            if pid_group != group:
                strays.append(pid)
    return strays
