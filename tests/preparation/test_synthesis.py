import shutil
from pathlib import Path

import numpy as np
import pytest

from detoxy.audio.decode import read
from detoxy.datadir.directory import read_directory
from detoxy.files import Shard, gather_parts, pending_parts, write_lines
from detoxy.preparation.voices import voices_fault
from detoxy.recipe.records import Records
from tests.corpora.stages import all_steps, make_context, read_tsv, run
from tests.corpora.standins import write_table

JOHN, LINDA = "en_US-john-medium", "en_US-ljspeech-medium"
VOICES = {"train": [JOHN], "dev": [JOHN], "test": [LINDA]}
TABLES = {
    "train": [
        "You are a fool.",
        "[laughter]",
        "Good morning to you, my dear old friend, and welcome.",
        "la " * 1001,
    ],
    "valid": ["Go away."],
    "test": ["HELLO [[there]]"],
    "trigger_test": ["A dirty shirt."],
}


@pytest.fixture
def labels(tmp_path):
    for table, texts in TABLES.items():
        rows = [("mini", f"{table}_{at}", text, at % 2) for at, text in enumerate(texts)]
        write_table(tmp_path / "labels" / f"{table}.csv", rows)
    return tmp_path / "labels"


@pytest.mark.parametrize(
    ("voices", "message"),
    [
        ({**VOICES, "test": [JOHN]}, "also a training voice"),
        ({**VOICES, "test": ["en_US-john-low"]}, "also a training voice"),
        ({**VOICES, "dev": []}, "must list Piper voices"),
        ({**VOICES, "dev": ["../john"]}, "expected the name of a Piper voice"),
    ],
)
def test_faults_of_voices(voices, message):
    assert message in voices_fault(voices)


def test_text_needs_no_voice_on_disk_and_test_trigger_has_the_test_voice(labels, tmp_path):
    context = make_context(tmp_path, labels, audio="synthetic", voices=VOICES)
    run(context, "prepare_text")
    [row] = read_directory(context.layout.text("test_trigger"))
    assert (row.id, row.text) == ("en_US_ljspeech_medium-trigger_test_0", "A dirty shirt.")


@pytest.mark.slow
def test_synthesis_is_repeatable_and_reuses_its_clips(labels, tmp_path, monkeypatch):
    context = make_context(tmp_path, labels, audio="synthetic", voices=VOICES)
    layout = context.layout
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    run(context, f"fetch_{JOHN}", f"fetch_{LINDA}", "prepare_text", "synthesise", "prepare_audio")
    missing = [row["reason"] for row in read_tsv(layout.coverage.with_name("missing.tsv"))]
    assert missing == ["it has no words to say", "it has more than 1000 words to say"]
    short, long = read_directory(layout.data("train"))
    assert 0.5 < short.duration < 2 < long.duration < 6
    assert np.abs(read(long.source)).max() > 0.5

    # Made again, with nothing said before it and with other threads.
    clip = Path(long.source.location)
    before = clip.read_bytes()
    clip.unlink()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    run(context, "synthesise", tasks=2)
    assert clip.read_bytes() == before

    shutil.rmtree(layout.root / "voices")
    write_table(labels / "train.csv", [("mini", "train_2", TABLES["train"][2], 0)])
    run(context, "prepare_text", "synthesise", "prepare_audio")
    assert read_directory(layout.data("train")) == [long]


def test_deleting_the_clips_makes_all_of_the_synthesis_due(labels, tmp_path):
    context = make_context(tmp_path, labels, audio="synthetic", voices=VOICES)
    step, records = all_steps(context)["synthesise"], Records(context.layout)
    [(checks, parts)] = step.gather.items()
    records.begin(step)
    write_lines(parts / "000000.part", [])
    gather_parts(parts, checks)
    records.end(step, "done")
    assert records.why_due(step) is None
    shutil.rmtree(context.layout.root / "synthetic")
    assert records.why_due(step) == "synthetic/checks is missing"
    assert [rows for _, rows in pending_parts(["a row"], parts, Shard())] == [["a row"]]
