"""utils/parse_options.sh and cmd.sh."""

import subprocess
from pathlib import Path

import pytest

from tests.launch.support import ROOT, UTILS

SCRIPT = """
set -euo pipefail
help_message='Usage: demo [--stage N]'
stage=0 stop_stage=8 tag= dry_run=false
. "$0"
printf '%s|' "$stage" "$stop_stage" "$tag" "$dry_run" "$@"
"""


def parse(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["bash", "-c", SCRIPT, str(UTILS / "parse_options.sh"), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "0|8||false|"),
        (["--stop-stage", "6", "--stage", "-1", "--dry_run", "true"], "-1|6||true|"),
        (["--tag=--a=b", "--stage", ""], "|8|--a=b|false|"),
        (["--stage", "1", "a b", "--tag", "x"], "1|8||false|a b|--tag|x|"),
        (["--", "--tag"], "0|8||false|--tag|"),
        (["--tag", "$(echo x) `id` \"'\\n %s *"], "0|8|$(echo x) `id` \"'\\n %s *|false|"),
        (["--stage", "5", "--config", "my conf"], "5|4||false|"),
        (["--help"], "Usage: demo [--stage N]\n"),
    ],
)
def test_options(tmp_path: Path, arguments: list[str], expected: str) -> None:
    (tmp_path / "my conf").write_text("stage=3\nstop_stage=4\n")
    result = parse(tmp_path, *arguments)
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stag", "1"], "unknown option --stag"),
        (["--stage[0]", "1"], "unknown option --stage[0]"),
        (["--stage"], "--stage needs a value"),
        (["--tag", "--stage", "1"], "--tag needs a value"),
        (["--dry-run", "yes"], "--dry-run takes true or false, got 'yes'"),
        (["--config", "absent"], "cannot read the config file 'absent'"),
    ],
)
def test_mistakes(tmp_path: Path, arguments: list[str], message: str) -> None:
    result = parse(tmp_path, *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("backend", "expected"),
    [("", "run.pl\n" * 3), ("slurm", "slurm.pl\n" * 3), ("sge", "queue.pl\n" * 3), ("pbs", "")],
)
def test_cmd_backend(backend: str, expected: str) -> None:
    script = f"cmd_backend={backend}; . ./cmd.sh && printenv train_cmd cuda_cmd decode_cmd"
    result = subprocess.run(["bash", "-uc", script], cwd=ROOT, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == (expected, 0 if expected else 1)
