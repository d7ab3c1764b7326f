"""The import rules of docs/development.md."""

import ast
import subprocess
import sys

import pytest

from detoxy.config.profile import ROOT

ROWS = [
    {"errors", "files", "parallel", "progress", "revisions", "versions"},
    {"audio", "text", "config", "launch", "workdir"},
    {"datadir", "evaluation"},
    {"corpora"},
    {"models", "preparation"},
    {"training", "detection"},
    {"wav2vec"},
    {"curation", "report", "export"},
    {"recipe"},
    {"cli"},
]
ROW = {package: number for number, row in enumerate(ROWS) for package in row}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


SOURCES = {
    path.relative_to(ROOT / "detoxy"): list(imports(path)) for path in (ROOT / "detoxy").glob("*/**/*.py")
}


def test_a_package_imports_only_from_rows_below_its_own():
    upward = [
        (str(path), name)
        for path, names in SOURCES.items()
        for name in names
        if name.startswith("detoxy.") and (used := name.split(".")[1]) != path.parts[0]
        if ROW[used] >= ROW[path.parts[0]]
    ]
    assert upward == []


@pytest.mark.parametrize("package", ["kaldiio", "piper"])
def test_a_package_with_a_restrictive_licence_stays_behind_one_module(package):
    assert sum(any(name.split(".")[0] == package for name in names) for names in SOURCES.values()) == 1


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("detoxy.cli.main", {"numpy", "torch"}),
        ("detoxy.cli.steps", {"torch", "transformers", "scipy", "pyarrow"}),
        ("detoxy.detection.transcribe", {"transformers", "fairseq", "kaldiio", "piper"}),
    ],
)
def test_entry_points_leave_heavy_packages_alone(module, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import {module}, sys; print(*sys.modules)"], cwd=ROOT
    )
    assert absent.isdisjoint(loaded.decode().split())
