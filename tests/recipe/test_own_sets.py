"""Further test sets, a table in the profile, and what stops a run on a user's own data."""

import re
import shutil
from dataclasses import replace

import pytest

from detoxy.config.profile import SHIPPED
from detoxy.corpora.release import is_release
from detoxy.datadir.directory import read_table
from detoxy.evaluation.audit import audit
from detoxy.preparation.own import prepare_own_data
from detoxy.recipe.execute import complete
from detoxy.recipe.memo import forget
from detoxy.recipe.records import describe
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from detoxy.report.items import read_items
from local.shared import stamps
from local.shared.labelled import labelled_sets
from tests.audio.sounds import noise, save
from tests.corpora.stages import due_scripts, perform
from tests.corpora.standins import write_table
from tests.datadir.support import write_files
from tests.recipe.shell import contents


def write_set(folder, speakers, text=True):
    ids = [f"{speaker}-{label}" for speaker in speakers for label in (0, 1)]
    for key in ids:
        save(folder / f"{key}.wav", noise(0.2, seed=2 * ord(key[0]) + int(key[-1])))
    tables = {"utt2spk": "{key} {key[0]}", "utt2label": "{key} {key[2]}", "wav": "{key} cat {key}.wav |"}
    tables |= {"text": "{key} words of {key}"} if text else {}
    write_files(folder, **{k: "".join(f"{v}\n".format(key=key) for key in ids) for k, v in tables.items()})


def planned(home, data="data", systems="fbank", overrides="", **options):
    """A new call of run.sh."""
    overrides = f"labels.data={data} {overrides}"
    request = Request(
        "./run.sh", home, SHIPPED.parent, "mini", home / "work", systems=systems, overrides=overrides
    )
    return Run(replace(request, **{"stop_stage": 2} | options))


def finish(run):
    """Take the steps in this process, and give the scripts of those that had to run."""
    ran = set()
    run.records.claim(run.plan.steps.values())
    for step, _ in run.due():
        if run.records.why_due(step):
            run.records.begin(step)
            perform(step, run.layout)
            run.records.end(step, "done" if complete(step) else "failed")
            ran.add(step.script)
    return ran


def test_each_further_directory_is_a_test_set_and_none_is_cut_from_train(tmp_path):
    for name, speakers in {"train": "abcd", "dev": "e", "eval_german": "f", "test_calls": "gh"}.items():
        write_set(tmp_path / "data" / name, speakers)
    write_files(tmp_path / "data" / "unlabelled", utt2spk="x x\n")
    write_files(tmp_path / "data" / "lang", words="x 1\n")
    run = planned(tmp_path, systems="", overrides="labels.max_utts.test_calls=2")
    assert labelled_sets(run.plan.context) == ["train", "dev", "eval_german", "test_calls"]
    assert contents(run).test == "test_calls"
    assert run.warnings() == [f"{tmp_path}/data/unlabelled has no utt2label, so it is not a test set"]
    rows = [step for step in run.chosen if step.about]
    assert rows and all(
        [path.parent.name for path in step.outputs] == labelled_sets(run.plan.context)[1:] for step in rows
    )
    prepare_own_data(run.plan.steps["prepare_own_data"].settings, tmp_path / "text", tmp_path / "pool")
    assert read_table(tmp_path / "text/rows.tsv") == {
        "set": "rows\tkept",
        "train": "8\t8",
        "dev": "2\t2",
        "eval_german": "2\t2",
        "test_calls": "4\t2",
    }
    assert list(audit(read_items(tmp_path / "data", "en"))) == labelled_sets(run.plan.context)


def test_no_labelled_directory_is_passed_over_in_silence(tmp_path):
    data = tmp_path / "data"
    for name in (".", "टेस्ट", "dev", "tests/german", "split2/1"):
        write_set(data / name, "abc")
    run = planned(tmp_path)
    assert (labelled_sets(run.plan.context), run.problems()) == (["train", "dev", "टेस्ट"], [])
    assert run.warnings() == [
        f"{data / name} is not used; each set must lie beside {data}/train"
        for name in ("dev", "tests/german")
    ]


def test_a_further_set_changes_nothing_that_a_model_is_trained_on(tmp_path):
    def trainings():
        run = planned(tmp_path, systems="", overrides="text.db.heard_by=ls")
        steps = run.plan.closure(step.name for step in run.chosen if step.precious)
        return {
            step.name: (describe(step, tmp_path), step.watch, step.inputs) for step in steps if step.stage > 1
        }

    for name, speakers in {"train": "ab", "dev": "c", "test": "d"}.items():
        write_set(tmp_path / "data" / name, speakers)
    before = trainings()
    write_set(tmp_path / "data" / "calls", "e", text=False)
    assert {"train_w2v_frozen", "probe_layers", "train_text_db", "decode_asr_ls"} <= before.keys()
    assert trainings() == before
    assert planned(tmp_path, systems="ls_db", stop_stage=8).problems() == []
    assert "calls has no text" in planned(tmp_path, systems="gold_db", stop_stage=8).problems()[0]


@pytest.mark.parametrize("name", ["model", "clean", "my calls", "train_augmented"])
def test_a_test_set_may_not_take_a_name_that_is_in_use(tmp_path, name):
    for each in ("train", name):
        write_set(tmp_path / "data" / each, "abc")
    assert f"{name} is a test set, but cannot be called that" in planned(tmp_path).problems()[0]


@pytest.mark.parametrize("name", ["dev", "test", "calls"])
def test_the_same_audio_under_another_name_stops_the_run_until_it_is_gone(tmp_path, name):
    for each, speakers in {"train": "ab", "dev": "c", "test": "d", "calls": "e", "test_trigger": "a"}.items():
        write_set(tmp_path / "data" / each, speakers)
    finish(planned(tmp_path))
    assert (planned(tmp_path).due(), planned(tmp_path).problems()) == ([], [])

    (twin,) = (tmp_path / "data" / name).glob("*-1.wav")
    shutil.copy(twin, tmp_path / "data/train/b-1.wav")
    assert "dump_audio" in due_scripts(planned(tmp_path))
    finish(planned(tmp_path))
    assert f"{twin.stem} in {name} is b-1 in train" in planned(tmp_path).problems()[0]
    assert audit(read_items(tmp_path / "work", "en"))[name]["audio_seen"] == 1

    save(tmp_path / "data/train/b-1.wav", noise(0.3))
    assert planned(tmp_path).problems() == []


def test_a_run_looks_for_the_files_of_commands_once_and_the_next_run_looks_again(tmp_path):
    write_set(folder := tmp_path / "data", "a")
    first = stamps.of_commands(folder)
    save(folder / "a-0.wav", noise(0.3))
    assert stamps.of_commands(folder) == first
    forget()
    assert stamps.of_commands(folder) != first


def test_label_tables_of_your_own_may_not_hide_a_copy_either(tmp_path):
    for number, table in enumerate(("train", "valid", "test")):
        names = [f"LJ00{number}-000{label}" for label in (0, 1)]
        rows = [("LJ Speech", name, f"words of {name}", name[-1], "", "") for name in names]
        write_table(tmp_path / "labels" / f"{table}.csv", rows)
        for label, name in enumerate(names):
            save(tmp_path / "lj" / f"{name}.wav", noise(0.2, seed=2 * number + label))
    shutil.copy(tmp_path / "lj/LJ000-0001.wav", tmp_path / "lj/LJ002-0001.wav")
    how = {"labels": tmp_path / "labels", "corpora": {"LJSPEECH": str(tmp_path / "lj")}}
    finish(planned(tmp_path, overrides="labels.audio=corpora", **how))
    (problem,) = planned(tmp_path, overrides="labels.audio=corpora", **how).problems()
    assert re.search("LJ002-0001 in test is .*LJ000-0001 in train", problem)


def test_a_copy_of_the_release_is_known_as_the_release_until_it_is_edited(tmp_path, shared_data):
    labels = shutil.copytree(shared_data / "detoxy-b", tmp_path / "labels", copy_function=shutil.copyfile)
    assert is_release(labels)
    with (labels / "test.csv").open("a") as stream:
        stream.write("LJ Speech,LJ001-0001,words,0,,\n")
    assert not is_release(labels)


def test_a_table_in_the_profile_is_imported_again_when_a_label_or_a_clip_changes(tmp_path):
    def labels():
        return "".join(read_table(tmp_path / "work/data/local/imported/utt2label").values())

    write_set(tmp_path, "abcdef")
    rows = [f"{path.name},{path.stem[-1]},{path.stem[0]},x" for path in sorted(tmp_path.glob("*.wav"))]
    (table := tmp_path / "clips.csv").write_text("\n".join(["audio,label,speaker,remark", *rows]))
    finish(planned(tmp_path, table))
    assert (labels(), planned(tmp_path, table).due()) == ("01" * 6, [])
    assert "clips.csv has no text" in planned(tmp_path, table, "gold_db", stop_stage=8).problems()[0]

    table.write_text(table.read_text().replace("a-0.wav,0", "a-0.wav,1"))
    finish(planned(tmp_path, table))
    assert labels() == "11" + "01" * 5
    assert sum(path.read_text().count(" 1") for path in tmp_path.glob("work/data/*/utt2label")) == 7

    (tmp_path / "f-1.wav").unlink()
    assert "import_table" in due_scripts(planned(tmp_path, table))
    with pytest.raises(SystemExit, match=r"labels\.skip_unreadable: true"):
        finish(planned(tmp_path, table))
    finish(planned(tmp_path, table, overrides="labels.skip_unreadable=true"))
    summary = (tmp_path / "work/data/local/imported.txt").read_text()
    assert "'remark'" in summary and "1 rows have no usable audio" in summary


def test_a_set_that_ends_up_empty_fails_and_is_made_once_its_audio_is_back(tmp_path, caplog):
    for name, speakers in {"train": "a", "dev": "c", "test": "d"}.items():
        write_set(tmp_path / "data" / name, speakers)
    finish(planned(tmp_path, systems="pretrain_tiny", stop_stage=1))
    run = planned(tmp_path, systems="pretrain_tiny")
    (tmp_path / "data").rename(tmp_path / "unmounted")
    run.records.begin(step := run.plan.steps["dump_clean"])
    perform(step, run.layout)
    assert not complete(step)
    assert "no clip of clean could be read" in caplog.text
    (tmp_path / "unmounted").rename(tmp_path / "data")
    finish(planned(tmp_path, systems="pretrain_tiny"))
    assert list(read_table(tmp_path / "work/dump/clean/index")) == ["a-0", "a-1"]
