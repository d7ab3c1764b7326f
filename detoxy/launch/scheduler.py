"""What the cluster launchers need from a scheduler."""

from __future__ import annotations

import os
import re
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from detoxy.launch.conf import Conf
from detoxy.launch.request import LaunchError, LaunchRequest

_CLIENT_TIMEOUT_SECONDS = 60
# The causes of death after which a task may be submitted again.
TIME_LIMIT, PRE_EMPTED, STOPPED_TO_SAVE = "time limit", "pre-empted", "saved its work and stopped"


class Unreachable(Exception):
    """A client such as squeue failed, which says nothing about the job."""


class Phase(Enum):
    ACTIVE = auto()  # queued or running
    STUCK = auto()  # queued, and will never run
    ENDED = auto()


@dataclass(frozen=True)
class TaskState:
    """A task as the scheduler sees it."""

    phase: Phase
    reason: str = ""  # why it is stuck, was killed or is held up; empty if nothing is amiss


class SchedulerJob(ABC):
    """A submitted job. One that is not an array has the single task 1."""

    launcher: ClassVar[str]
    conf_name: ClassVar[str]
    task_variable: ClassVar[str]
    # Whether the scheduler tells a job which of a node's GPUs are its own.
    assigns_gpus: ClassVar[bool]
    # Refusals after which the job is certainly not queued, so that trying again cannot run it twice.
    no_connection: ClassVar[re.Pattern[str]]
    # How long after a task's end `cause_of_death` may still learn something.
    accounting_seconds: ClassVar[float] = 0

    def __init__(self, job_id: str) -> None:
        self.id = job_id

    @staticmethod
    @abstractmethod
    def array_flags(tasks: range, options: dict[str, str]) -> list[str]:
        """The flags for an array. Options that they already express are removed from `options`."""

    @staticmethod
    @abstractmethod
    def option_flags(site: Conf, options: dict[str, str], request: LaunchRequest) -> list[str]:
        """The shell text that asks for what `options` say, on each node. Raises Unreachable."""

    @staticmethod
    @abstractmethod
    def time_warning(submit_command: str) -> tuple[list[str], int | None]:
        """Flags that have the job warned of its time limit, or else the second at which it warns itself."""

    @staticmethod
    @abstractmethod
    def path_flags(path: Path) -> list[str]:
        """The flags that let the script start, and send what the scheduler itself prints to `path`."""

    @classmethod
    @abstractmethod
    def from_receipt(cls, output: str) -> SchedulerJob | None:
        """The job that the submit command's output announces."""

    @abstractmethod
    def states(self) -> dict[int, TaskState]:
        """The tasks that the scheduler still lists. Raises Unreachable."""

    @abstractmethod
    def script(self) -> str:
        """The path of the script that was submitted. Raises Unreachable."""

    @abstractmethod
    def cancel(self) -> None:
        """Remove every task. Raises Unreachable."""

    def cause_of_death(self, task: int) -> str:
        """Why a task that is no longer listed was killed, or nothing if there is no record of a kill."""
        return ""


def ask(*command: str) -> str:
    """Run one of the scheduler's clients and return its output."""
    # A user's SQUEUE_PARTITION or the like would hide a live job.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))
    }
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=_CLIENT_TIMEOUT_SECONDS,
        )
    except FileNotFoundError as error:
        raise LaunchError(f"{command[0]} is not on PATH") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreachable(str(error)) from error
    if result.returncode:
        raise Unreachable(f"{command[0]} failed: {' '.join((result.stderr or result.stdout).split())}")
    return result.stdout
