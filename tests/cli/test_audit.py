import json

import pytest

from tests.cli.calling import detoxy as detoxy
from tests.datadir.support import write_files


def test_the_release_has_the_overlap_that_is_known_of_it(detoxy, shared_data):
    counts = json.loads(detoxy("audit", "--json", shared_data / "detoxy-b"))
    assert {name: (each["rows"], each["toxic"]) for name, each in counts.items()} == {
        "train": (11824, 2963),
        "dev": (2602, 651),
        "test": (2550, 642),
        "test_trigger": (807, 0),
    }
    test, trigger = counts["test"], counts["test_trigger"]
    # These were counted with a normaliser that only drops case and punctuation.
    assert (test["seen"], 807 - trigger["seen"]) == pytest.approx((922, 104), abs=3)
    assert test["toxic_seen"] == 408
    assert [trigger[f"in_{name}"] for name in ("train", "dev", "test")] == [590, 114, 103]
    assert set(test["speaker_unknown_by_corpus"]) == {"commonvoice", "meld"}


def test_label_tables_give_speakers_by_file_name_and_own_up_to_the_rest(detoxy, tmp_path):
    tables = {
        "train": [
            "VCTK,p225_001_mic1,You fool!,1",
            "VCTK,p226_001_mic1,you fool,0",
            "MELD,dev_dia0_utt0,Hi,0",
        ],
        "test": [
            "VCTK,p225_002_mic1,YOU FOOL,1",
            "VCTK,p300_001_mic1,New words,1",
            "MELD,dev_dia0_utt1,Bye,0",
        ],
    }
    for name, rows in tables.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["Dataset,FileName,text,label2a", *rows]))
    counts = json.loads(detoxy("audit", "--json", tmp_path))
    expected = {
        "seen": 1,
        "toxic_seen": 1,
        "in_train": 0,
        "speakers": 2,
        "speaker_seen": 1,
        "speaker_unknown": 1,
    }
    assert {key: counts["test"][key] for key in expected} == expected
    assert counts["train"]["sentences_with_both_labels"] == 1
    assert "unknown (MELD) may share speakers" in detoxy("audit", tmp_path)


def test_a_row_in_a_work_folder_is_the_same_row_in_another_voice(detoxy, tmp_path):
    for name, voice in (("train", "ann"), ("test", "bob"), ("test_trigger", "bob")):
        key = f"{voice}-{'LJ001-0002' if name == 'test' else 'LJ001-0001'}"
        tables = {"utt2label": f"{key} 0", "utt2spk": f"{key} {voice}", "utt2corpus": f"{key} ljspeech"}
        write_files(tmp_path / "data/text" / name, **tables)
    trigger = json.loads(detoxy("audit", "--json", tmp_path))["test_trigger"]
    assert (trigger["in_train"], trigger["in_test"], trigger["speaker_seen"]) == (1, 0, 0)


def test_what_cannot_be_known_is_null_and_not_zero(detoxy, tmp_path):
    write_files(tmp_path / "train", utt2label="a-1 0\na-2 1\n", utt2spk="a-1 a\na-2 a\n")
    write_files(tmp_path / "valid", utt2label="b-1 0\n", utt2spk="b-1 b\n")
    write_files(tmp_path / "test", utt2label="c 0\n", utt2spk="c c\n")
    counts = json.loads(detoxy("audit", "--json", tmp_path))
    assert [counts["dev"][key] for key in ("in_train", "seen", "speaker_seen")] == [0, None, 0]
    assert [counts["test"][key] for key in ("speaker_seen", "speaker_unknown")] == [None, 1]


def test_a_folder_that_is_no_benchmark_gets_one_line(detoxy, tmp_path):
    assert "does not exist" in detoxy("audit", tmp_path / "nowhere", fails=True)
    assert "holds no train.csv" in detoxy("audit", tmp_path, fails=True)
    write_files(tmp_path / "train", utt2label="a 0\n")
    assert "only a training set" in detoxy("audit", tmp_path, fails=True)
