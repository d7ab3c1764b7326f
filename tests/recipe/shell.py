"""Calling run.sh as a user does."""

import json
import os
import subprocess
import sys

from detoxy.config.profile import ROOT
from detoxy.corpora.registry import ROOTS
from local.shared.results import table_contents


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if name not in ROOTS}
    return (
        inherited
        | {"DETOXY_ENV": sys.prefix, "cmd_backend": "local"}
        | {k: str(v) for k, v in variables.items()}
    )


def run_sh(*words, check=True, **variables):
    command = ["./run.sh", *map(str, words)]
    result = subprocess.run(command, cwd=ROOT, env=environment(**variables), capture_output=True, text=True)
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    return result


def started(result):
    """The steps that a call ran."""
    return {
        line.split()[2].removesuffix(":") for line in result.stderr.splitlines() if ": started, log" in line
    }


def contents(run):
    """What the report of a `Run` would cover."""
    return table_contents(run.progress(run.plan.lines[-1]))


def results(workdir):
    return json.loads((workdir / "exp" / "report" / "results.json").read_text())


def table(path):
    return dict(line.partition(" ")[::2] for line in path.read_text().splitlines())
