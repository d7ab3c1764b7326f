"""A user's own data, from `detoxy new` on."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from detoxy.audio.decode import measure
from detoxy.config.profile import CONF, ROOT
from detoxy.config.schema import Labels, Profile
from detoxy.datadir.directory import read_directory, read_table
from detoxy.errors import UserError
from detoxy.files import Shard, gather_parts
from detoxy.preparation import speech
from detoxy.preparation.coverage import check_audio, prepare_audio
from detoxy.preparation.own import OwnSettings, find_sets, prepare_own_data
from detoxy.recipe.context import Context
from detoxy.recipe.new import new_recipe
from detoxy.workdir import Layout
from local.shared.amounts import labelled_hours
from tests.audio.sounds import noise, save, tone
from tests.corpora.stages import all_steps
from tests.datadir.support import contents, write_files


def shell(commands, folder):
    script = f'set -e; . "{ROOT}/path.sh"\n{commands}'
    environment = {**os.environ, "DETOXY_ENV": sys.prefix}
    return subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)


def kaldi(folder, speakers, **changes):
    ids = [f"{speaker}-{label}" for speaker in speakers for label in (0, 1)]
    files = {
        "utt2spk": "".join(f"{key} {key[0]}\n" for key in ids),
        "utt2label": "".join(f"{key} {key[-1]}\n" for key in ids),
        "wav": "".join(f"{key} clips/{key}.wav\n" for key in ids),
    }
    return write_files(folder, **files | changes)


def prepare(data, out, **max_utts):
    prepare_own_data(OwnSettings(find_sets(data), 1, max_utts), out / "text", out / "candidates")
    return (out / "text" / "rows.tsv").read_text().splitlines()[1:]


def steps(data, work):
    context = Context(Profile(Labels(data=data)), Layout(work), work, CONF, {})
    return all_steps(context)


@pytest.mark.slow
def test_the_walk_through(tmp_path):
    home = tmp_path / "my data"
    rows = ["audio,label,speaker"]
    for at in range(84):
        sound = tone(2000 if at % 2 else 300, 0.3) + noise(0.3, seed=at) / 10
        save(home / "clips" / f"{at}.wav", sound)
        rows.append(f"{at}.wav,{'toxic' if at % 2 else 'non-toxic'},speaker {at // 12}")
    (home / "clips" / "labels.csv").write_text("\n".join(rows))
    [commands] = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "own-data.md").read_text(), re.DOTALL)
    done = shell(commands, home)
    assert done.returncode == 0, done.stderr
    work = home / "egs" / "mine" / "work" / "own"
    result = json.loads((work / "exp" / "report" / "results.json").read_text())["systems"]["fbank"]["test"]
    assert (result["n"], result["macro_f1"]) == (12, 1.0)
    assert "synthe" not in (work / "exp" / "report" / "RESULTS.md").read_text().lower()
    refused = shell("egs/mine/run.sh --systems gold_db", home)
    assert refused.returncode and "has no text" in refused.stderr


@pytest.mark.slow
def test_kaldi_directories_with_relative_paths_pipes_and_a_missing_file(tmp_path):
    for name, speaker in (("train", "a"), ("valid", "b"), ("test", "c")):
        kaldi(tmp_path / "data" / name, speaker)
    write_files(tmp_path / "data" / "train", wav="a-0 cat clips/a-0.wav |\na-1 clips/a-1.wav\n")
    for name in ("a-0", "a-1", "b-0", "b-1", "c-0"):
        save(tmp_path / "clips" / f"{name}.wav", noise(0.5))
    before = contents(tmp_path / "data" / "train")
    done = shell("detoxy new mine --data data; mine/run.sh --systems fbank --stop-stage 1", tmp_path)
    assert done.returncode == 0, done.stderr
    made = tmp_path / "mine" / "work" / "own" / "data"
    assert (made / "coverage.tsv").read_text().splitlines()[1:] == [
        "train\town\t2\t2",
        "dev\town\t2\t2",
        "test\town\t2\t1",
    ]
    assert re.search(r"c-1\t.*does not exist", (made / "missing.tsv").read_text())
    assert list(read_table(made / "text" / "test" / "utt2label")) == ["c-0", "c-1"]
    assert contents(tmp_path / "data" / "train") == before


def test_what_has_no_directory_is_split_off_train(tmp_path):
    kaldi(tmp_path / "data" / "train", "abcdef")
    kaldi(tmp_path / "data" / "test", "xy")
    assert prepare(tmp_path / "data", tmp_path / "out", train=4) == [
        "train\t10\t4",
        "dev\t2\t2",
        "test\t4\t4",
    ]
    assert sorted(row.label for row in read_directory(tmp_path / "out" / "text" / "train")) == [0, 0, 1, 1]


def test_a_profile_caps_single_sets_and_a_misspelt_one_is_refused(tmp_path):
    def step(most=None, **caps):
        profile = Profile(Labels(data=tmp_path / "data", max_utts=caps))
        return all_steps(Context(profile, Layout(tmp_path / "work"), tmp_path, CONF, {}, 1, most))[
            "prepare_own_data"
        ]

    for name, speakers in (("train", "abcd"), ("dev", "efg"), ("test", "xyz")):
        kaldi(tmp_path / "data" / name, speakers)
    for most, kept in ((None, "264"), (3, "233")):
        prepare_own_data(step(most, train=2, test=4).settings, tmp_path / "text", tmp_path / "candidates")
        assert (
            "".join(line[-1] for line in (tmp_path / "text" / "rows.tsv").read_text().splitlines()[1:])
            == kept
        )
    assert "labels.max_utts has the set 'trian'; did you mean 'train'" in step(trian=2).obstacle


def test_a_disjoint_split_pools_the_directories_and_holds_test_t_out(tmp_path):
    for name, speakers in (("train", "abcdefgh"), ("test", "ijklmn"), ("test_trigger", "a")):
        text = "".join(
            f"{each}-{label} {'abcdefg'[ord(each) % 7]} {label}\n" for each in speakers for label in (0, 1)
        )
        kaldi(tmp_path / "data" / name, speakers, text=text, wav="")
    prepare_own_data(
        OwnSettings(find_sets(tmp_path / "data"), 1, {}, True), tmp_path / "text", tmp_path / "pool"
    )
    texts = [
        read_table(tmp_path / "text" / name / "text") for name in ("train", "dev", "test", "test_trigger")
    ]
    assert sum(map(len, texts)) == len({key for table in texts for key in table}) == 28
    assert sum(len(set(table.values())) for table in texts[:3]) == 14
    assert {"h-0", "h-1"} <= texts[2].keys()


def test_an_overlong_utterance_is_listed(tmp_path):
    save(tmp_path / "clips" / "a-0.wav", np.zeros(1000 * 601), 1000)
    prepare(kaldi(tmp_path / "data", "abc"), tmp_path / "out")
    reasons = "".join(path.read_text() for path in (tmp_path / "out").rglob("utt2reason"))
    assert reasons.startswith("a-0 it lasts 601 s")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"utt2label": "a-0 0\n"}, "utt2label lacks 1 of the utterances in utt2spk, such as a-1"),
        ({"utt2label": "a-0 0\na-1 0\n"}, "a classifier needs both"),
        ({"wav": "a-0 /same.wav\na-1 /other.wav\n"}, "1 clips of test are also in train, such as c-1"),
    ],
)
def test_data_that_would_give_false_results_is_refused(tmp_path, changes, message):
    kaldi(tmp_path / "train", "a", **changes)
    kaldi(tmp_path / "dev", "b")
    kaldi(tmp_path / "test", "c", wav="c-1 /same.wav\n")
    with pytest.raises(UserError, match=message):
        prepare(tmp_path, tmp_path / "out")


def test_new_sound_in_an_old_file_makes_the_steps_stale(tmp_path):
    data, signatures = kaldi(tmp_path / "data", "abc"), set()
    for seconds in (1, 2):
        save(tmp_path / "clips" / "a-0.wav", noise(seconds))
        signatures.add(steps(data, tmp_path / "work")["check_audio"].signature)
    assert len(signatures) == 2


def test_a_work_folder_may_not_lie_over_the_data(tmp_path):
    kaldi(tmp_path / "data" / "train", "abc")
    assert "choose another --workdir" in steps(tmp_path / "data", tmp_path)["prepare_own_data"].obstacle


def test_a_recipe_is_never_overwritten(tmp_path):
    assert new_recipe(tmp_path) == tmp_path / "data"
    (tmp_path / "run.sh").write_text("mine")
    with pytest.raises(UserError, match=r"already has run\.sh"):
        new_recipe(tmp_path)
    assert (tmp_path / "run.sh").read_text() == "mine"


def test_the_commands_print_json_or_one_line(tmp_path):
    save(tmp_path / "a.wav", noise(1))
    (tmp_path / "t.csv").write_text("audio,label,note\na.wav,1,x\n")
    assert json.loads(shell("detoxy import --json t.csv data", tmp_path).stdout)["toxic"] == 1
    (tmp_path / "a.wav").unlink()
    checked = shell("detoxy validate --json data", tmp_path)
    assert (checked.returncode, json.loads(checked.stdout)["faults"][0]["line"]) == (1, 1)
    refused = shell("detoxy import gone.csv other", tmp_path)
    assert (refused.returncode, refused.stderr) == (1, "detoxy import: gone.csv does not exist\n")


def test_test_audio_behind_a_relative_command_is_kept_out_of_speech_sets(tmp_path):
    save(tmp_path / "call.wav", noise(4))
    spans = {"train": ("a", "0 1", "1 2.5"), "dev": ("b", "3 3.5", "3.5 4"), "test": ("c", "2 2.7", "2.7 3")}
    for name, (speaker, *times) in spans.items():
        segments = "".join(f"{speaker}-{label} call {span}\n" for label, span in enumerate(times))
        kaldi(tmp_path / "data" / name, speaker, wav="call cat call.wav |\n", segments=segments)
    work = tmp_path / "work"
    prepare(tmp_path / "data", work)
    train, *held_out = folders = [work / "candidates" / name for name in spans]
    check_audio(folders, work / "parts", Shard(), lambda _, source: measure(source))
    gather_parts(work / "parts", work / "checks")
    prepare_audio(folders, work / "checks", work / "coverage.tsv")
    settings = speech.SpeechSettings("labelled", [work / train.name], [], held_out)
    speech.prepare_speech(settings, work / "clean", work / "account")
    assert list(read_table(work / "clean" / "utt2spk")) == ["a-0"]


def test_the_estimate_of_hours_follows_the_data(tmp_path):
    ids = [f"{speaker}-{label}" for speaker in "abcde" for label in (0, 1)]
    data = kaldi(tmp_path / "data", "abcde", utt2dur="".join(f"{key} 360\n" for key in ids))
    context = Context(Profile(Labels(data=data)), Layout(tmp_path), tmp_path, CONF, {})
    hours = [labelled_hours(context, name) for name in ("train", "dev", "test")]
    assert hours == pytest.approx([0.7, 0.15, 0.15])
