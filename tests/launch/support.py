"""Starts the launchers the way a user does."""

import fcntl
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UTILS = ROOT / "utils"
AWKWARD_FOLDER = 'it\'s a "dir" $HOME `id` 100%a,b:c é'


def start(
    launcher: str, *arguments: str, cwd: Path, env: Mapping[str, str] | None = None
) -> subprocess.Popen[str]:
    # If the tests run under nohup, the launcher would inherit that and ignore HUP.
    command = ["env", "--default-signal=HUP", str(UTILS / launcher), *arguments]
    return subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process: subprocess.Popen[str]) -> tuple[int, str]:
    """The launcher's exit status and standard error."""
    try:
        _, errors = process.communicate(timeout=150)
    finally:
        process.kill()
    return process.returncode, errors


def launch(
    launcher: str, *arguments: str, cwd: Path, env: Mapping[str, str] | None = None
) -> tuple[int, str]:
    return finish(start(launcher, *arguments, cwd=cwd, env=env))


def output(log: Path) -> list[str]:
    """What the command printed, without the launcher's own lines."""
    return [line for line in log.read_text().splitlines() if not line.startswith("#")]


def program(folder: Path, name: str, body: str) -> None:
    (folder / name).write_text(f"#!/bin/bash\n{body}\n")
    (folder / name).chmod(0o755)


def is_locked(path: Path) -> bool:
    """Whether a process that took the lock with flock(1), or any child of it, is still alive."""
    with path.open() as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
