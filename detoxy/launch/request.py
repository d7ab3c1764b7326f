"""The command line that all launchers share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from detoxy.errors import UserError
from detoxy.launch import words

USAGE = "[options] [JOB=first:last] LOG COMMAND..."

_RANGE = re.compile(r"([A-Za-z_]\w*)=(-?\d+)(?::(-?\d+))?", re.ASCII)
_VALUE_COUNTS = {"-V": 0, "-pe": 2}


class LaunchError(UserError):
    """A job could not be submitted, or has failed."""


@dataclass(frozen=True)
class LaunchRequest:
    """One call of a launcher."""

    options: dict[str, str]  # double-dash options, named as in conf files: num_threads
    flags: list[tuple[str, ...]]  # single-dash options with their values, meant for the scheduler
    range_name: str | None
    tasks: range
    log_pattern: str
    command_pattern: str

    def log(self, task: int | str) -> str:
        return self._fill(self.log_pattern, task)

    def command(self, task: int) -> str:
        return self._fill(self.command_pattern, task)

    @property
    def threads(self) -> int | None:
        # Grid Engine also takes a range of slots after -pe, which names no single count.
        slots = [flag[2] for flag in self.flags if flag[0] == "-pe" and flag[2].isdecimal()]
        return self._count("num_threads", 1, slots)

    @property
    def gpus(self) -> int | None:
        return self._count("gpu", 0, [])

    @property
    def max_running(self) -> int | None:
        return self._count("max_jobs_run", 1, [flag[1] for flag in self.flags if flag[0] == "-tc"])

    @property
    def nodes(self) -> int:
        return self._count("num_nodes", 1, []) or 1

    @property
    def resubmissions(self) -> int:
        return self._count("resubmit", 0, []) or 0

    def environment(self) -> dict[str, str]:
        """The variables that hold a task to what it asked for."""
        variables = {}
        if self.threads is not None:
            for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
                variables[name] = str(self.threads)
        if self.gpus == 0:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        return variables

    def _fill(self, pattern: str, task: int | str) -> str:
        return pattern.replace(self.range_name, str(task)) if self.range_name else pattern

    def _count(self, name: str, least: int, native_values: list[str]) -> int | None:
        value = self.options.get(name, native_values[-1] if native_values else None)
        if value is None:
            return None
        if not value.isdecimal() or int(value) < least:
            raise LaunchError(
                f"--{name.replace('_', '-')} needs a whole number from {least} up, got '{value}'"
            )
        return int(value)


def parse(arguments: Sequence[str]) -> LaunchRequest:
    """Read `[options] [NAME=a:b] [options] LOG COMMAND...`."""
    rest = list(arguments)
    options: dict[str, str] = {}
    flags: list[tuple[str, ...]] = []
    range_name, tasks = None, range(1, 2)
    while rest:
        match = _RANGE.fullmatch(rest[0])
        if match and range_name is None:
            range_name = match[1]
            tasks = range(int(match[2]), int(match[3] or match[2]) + 1)
            if not tasks or tasks[0] < 1:
                raise LaunchError(f"invalid range {rest[0]}: expected 1 <= first <= last")
            del rest[0]
        elif rest[0].startswith("-"):
            switch, *values = _take_option(rest)
            if switch.startswith("--"):
                options[switch[2:].replace("-", "_")] = values[0]
            else:
                flags.append((switch, *values))
        else:
            break
    if len(rest) < 2:
        raise LaunchError(f"expected {USAGE}")
    log, *command = rest
    if len(tasks) > 1 and str(range_name) not in log:
        raise LaunchError(f"{len(tasks)} tasks would share the log {log}: put {range_name} in its name")
    return LaunchRequest(options, flags, range_name, tasks, log, words.join(command))


def _take_option(rest: list[str]) -> list[str]:
    length = 1 + _VALUE_COUNTS.get(rest[0], 1)
    option = rest[:length]
    if len(option) < length or any(value.startswith("--") for value in option[1:]):
        raise LaunchError(f"{rest[0]} needs a value")
    del rest[:length]
    return option
