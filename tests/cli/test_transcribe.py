import json
import shutil
import subprocess
import sys

import jiwer
import pytest

from detoxy.config.profile import ROOT
from tests import toys


def detoxy(*words):
    command = [sys.executable, "-m", "detoxy.cli.main", *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_librispeech_is_transcribed_within_half_a_point_of_stock_transformers(shared_data):
    folder = shared_data / "speech" / "LibriSpeech"
    lines = (line for path in folder.rglob("*.trans.txt") for line in path.read_text().lower().splitlines())
    references = dict(line.split(maxsplit=1) for line in lines)
    result = detoxy("transcribe", "--json", folder)
    assert result.returncode == 0, result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(rows) == 100
    truth = [references[row["file"].rpartition("/")[2].removesuffix(".flac")] for row in rows]
    # transformers in fp32 gives 0.112.
    assert jiwer.wer(truth, [row["text"] for row in rows]) <= 0.117


def test_a_bad_file_costs_only_its_own_line(shared_data, tmp_path):
    toys.wav2vec(tmp_path / "model")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.mp3").write_text("not sound")
    shutil.copy(shared_data / "audio-formats" / "found" / "stereo.opus", tmp_path / "in" / "b.opus")
    result = detoxy("transcribe", "--json", "--model", tmp_path / "model", tmp_path / "in")
    assert [list(json.loads(line)) for line in result.stdout.splitlines()] == [
        ["file", "error"],
        ["file", "text"],
    ]
    assert result.returncode == 1


def test_a_folder_that_is_no_model_gets_one_line(tmp_path):
    (tmp_path / "a.wav").touch()
    result = detoxy("transcribe", "--model", tmp_path, tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines() == [
        f"detoxy transcribe: {tmp_path} has no config.json; expected a model in the transformers format"
    ]
