"""What made a report: the commands, commit, versions and hardware."""

import platform
import re
import shutil
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from detoxy.files import read_json
from detoxy.launch.machine import cpu_count
from detoxy.report.benchmark import Benchmark

_PACKAGES = ("torch", "transformers", "fairseq", "numpy", "scikit-learn", "jiwer", "piper-tts")
# A path from the root or a home, in quotes or up to the next space. All of it but the last part.
_PATH = re.compile(r"""(?<=')~?/(?:[^']*/)?(?=[^'/]+/?')|(?<![^\s='",\[])~?/(?:[^\s'",]*/)?(?=[^\s'",/])""")


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    # Without this check, git would describe whatever repository a copy of the code lies in.
    if not ((root / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "--no-optional-locks", "-C", str(root), "status", "--porcelain=v2", "--branch", "-uno"]
    status = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    if not (found := re.search(r"^# branch\.oid (\w{12})", status, re.MULTILINE)):
        return None
    return found[1] + (" with uncommitted changes" if re.search(r"^[^#]", status, re.MULTILINE) else "")


def _machine() -> str:
    processor = platform.machine()
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            processor = found[1]
    return f"{processor}, {cpu_count()} CPUs, {platform.system()}"


def _commands(path: Path) -> list[dict[str, str]]:
    """Each distinct command, with the date of its first use."""
    dates: dict[str, str] = {}
    for line in path.read_text("utf-8", "replace").splitlines() if path.exists() else []:
        date, _, command = line.partition("\t")
        if command:
            dates.setdefault(_PATH.sub(".../", command), date)
    return [{"date": date, "command": command} for command, date in dates.items()]


def histories(benchmark: Benchmark) -> dict[str, Any]:
    """The history.json of each trained classifier, by its folder."""
    paths = {row.trained: benchmark.layout.history(row.trained) for row in benchmark.rows if row.trained}
    return {name: read_json(path) for name, path in paths.items() if path.exists()}


def provenance(benchmark: Benchmark) -> dict[str, Any]:
    """The folders in a path are left out, since they name users and sites."""
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    trained: dict[str, list[str]] = {}
    for name, history in histories(benchmark).items():
        if "hardware" in history:
            trained.setdefault(history["hardware"], []).append(name)
    return {
        "commands": _commands(benchmark.layout.commands),
        "commit": _commit(),
        "versions": versions,
        "hardware": {"report": _machine(), "training": trained},
    }
