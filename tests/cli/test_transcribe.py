import json
import shutil
import sys

import jiwer
import pytest

from detoxy.cli.main import main
from tests import toys


@pytest.fixture
def detoxy(monkeypatch, capsys):
    """Gives the command's exit status, and the lines of JSON that it printed."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["detoxy", "transcribe", "--json", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, list(map(json.loads, capsys.readouterr().out.splitlines()))

    return run


@pytest.mark.slow
def test_librispeech_is_transcribed_within_half_a_point_of_stock_transformers(detoxy, shared_data):
    folder = shared_data / "speech" / "LibriSpeech"
    lines = (line for path in folder.rglob("*.trans.txt") for line in path.read_text().lower().splitlines())
    references = dict(line.split(maxsplit=1) for line in lines)
    status, rows = detoxy(folder)
    assert (status, len(rows)) == (0, 100)
    truth = [references[row["file"].rpartition("/")[2].removesuffix(".flac")] for row in rows]
    # transformers in fp32 gives 0.112.
    assert jiwer.wer(truth, [row["text"] for row in rows]) <= 0.117


def test_a_bad_file_costs_only_its_own_line(detoxy, shared_data, tmp_path):
    toys.wav2vec(tmp_path / "model")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.mp3").write_text("not sound")
    shutil.copy(shared_data / "audio-formats" / "found" / "stereo.opus", tmp_path / "in" / "b.opus")
    status, rows = detoxy("--model", tmp_path / "model", tmp_path / "in")
    assert (status, list(map(list, rows))) == (1, [["file", "error"], ["file", "text"]])


def test_a_folder_that_is_no_model_gets_one_line(detoxy, tmp_path):
    (tmp_path / "a.wav").touch()
    message = f"detoxy transcribe: {tmp_path} has no config.json; expected a model in the transformers format"
    assert detoxy("--model", tmp_path, tmp_path) == (message, [])
