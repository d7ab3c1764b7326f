"""The hub's cache, laid out as its client lays it out, with no network."""

import json
import os
import subprocess
import sys

import pytest

from detoxy.config.profile import ROOT


@pytest.fixture
def fetch(tmp_path):
    repository = tmp_path / "hub" / "models--some--model"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("a" * 40)
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)

    def run(architecture, *files):
        (snapshot / "config.json").write_text(json.dumps({"architectures": [architecture]}))
        for name in files:
            (snapshot / name).touch()
        variables = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": str(ROOT)}
        command = [sys.executable, ROOT / "local" / "fetch_model.py", "some/model", tmp_path / "out"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    return run


def test_a_cached_model_needs_no_network_and_only_what_is_read_is_linked(fetch, tmp_path):
    assert (
        fetch("BertModel", "model.safetensors", "pytorch_model.bin", "vocab.txt", "README.md").returncode == 0
    )
    assert sorted(os.listdir(tmp_path / "out")) == ["config.json", "model.safetensors", "vocab.txt"]


@pytest.mark.parametrize(
    "cached",
    [
        ("BertModel", "model.safetensors"),
        ("BertModel", "vocab.txt"),
        ("Wav2Vec2ForCTC", "model.safetensors", "preprocessor_config.json"),
        ("WhisperForConditionalGeneration", "model.safetensors", "preprocessor_config.json"),
    ],
)
def test_a_part_of_a_model_is_not_taken_for_the_whole(fetch, cached):
    (line,) = fetch(*cached).stderr.splitlines()
    assert "could not be fetched" in line
