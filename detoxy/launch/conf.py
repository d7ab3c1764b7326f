"""Kaldi's queue.conf and slurm.conf, which map a launcher's options to a scheduler's flags."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from detoxy.launch.request import LaunchError

_COMMAND = re.compile(r"command\s+(.+)")
_OPTION = re.compile(r"option\s+([^=\s]+)=(\S+)\s*(.*)")
_DEFAULT = re.compile(r"default\s+([^=\s]+)=(\S+).*")
_LAUNCHERS_OWN = ("config", "resubmit")


@dataclass(frozen=True)
class Conf:
    """A conf file. Its command and flags are shell text, as they are for Kaldi."""

    path: Path
    command: str
    rules: dict[tuple[str, str], str]
    defaults: dict[str, str]

    def with_defaults(self, options: dict[str, str]) -> dict[str, str]:
        """The options in force, weakest first, because a scheduler obeys the last of two flags.

        Rules for `gpu` often carry a CPU count or a time limit, which --num-threads or --time should beat.
        """
        given = {name: value for name, value in options.items() if name not in _LAUNCHERS_OWN}
        unstated = {name: value for name, value in self.defaults.items() if name not in given}
        return {**unstated, **dict(sorted(given.items(), key=lambda item: item[0] != "gpu"))}

    def flags(self, name: str, value: str) -> str:
        if (name, value) in self.rules:
            return self.rules[name, value]
        if (name, "*") in self.rules:
            return self.rules[name, "*"].replace("$0", shlex.quote(value))
        raise LaunchError(
            f"{self.path} does not describe --{name.replace('_', '-')} {value}: "
            f"add a line 'option {name}=* <flags>'"
        )


def read(path: Path) -> Conf:
    try:
        lines = path.read_text("utf-8-sig", errors="surrogateescape").splitlines()
    except OSError as error:
        raise LaunchError(f"cannot read {path}: {error.strerror}") from error
    command, rules = None, {}
    defaults: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        text = line.partition("#")[0].strip()
        if match := _COMMAND.fullmatch(text):
            command = match[1]
        elif match := _OPTION.fullmatch(text):
            rules[match[1], match[2]] = match[3]
        elif match := _DEFAULT.fullmatch(text):
            defaults.setdefault(match[1], match[2])
        elif text:
            raise LaunchError(
                f"{path}:{number}: expected 'command ...', 'option NAME=VALUE ...' "
                f"or 'default NAME=VALUE', got '{text}'"
            )
    if command is None:
        raise LaunchError(f"{path} has no 'command' line")
    return Conf(path, command, rules, defaults)
