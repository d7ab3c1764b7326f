"""What becomes of a finished work folder, on a user's own data. The first release makes it."""

import json
import shutil
import subprocess
import sys

import pytest
from sklearn.metrics import f1_score

from detoxy.config.profile import ROOT
from detoxy.datadir.archive import read_index
from detoxy.detection.exported import SpeechScorer, read_export
from detoxy.evaluation.scores import read_scores
from detoxy.models.device import choose_device
from tests.audio.sounds import noise, save, tone
from tests.datadir.support import write_files
from tests.recipe.shell import environment, results, started, table

pytestmark = pytest.mark.slow
FIRST_RELEASE = "95497d1"
PROFILE = """
labels: {data: ../data}
speech: {clean: {corpus: labelled}}
e2e: {fbank: {config: classifier/fbank.yaml, training: {max_epochs: 2}}}
"""
TRAININGS = """
import json, sys
from pathlib import Path
from detoxy.PACKAGE.plan import make_plan
from detoxy.PACKAGE.records import describe
from detoxy.PACKAGE.request import Request

home, found = Path(sys.argv[1]), {}
for profile in ("mini", "voiced", "pretrained", "paper"):
    for name, step in make_plan(Request("run.sh", home, home, profile, home, seed="1,2")).steps.items():
        if name.startswith(("train_", "probe_")):
            inputs = dict.fromkeys(map(str, [*step.inputs, *getattr(step, "sources", ())]))
            found[f"{profile} {name}"] = describe(step, home), list(inputs)
print(json.dumps(found))
"""


def write_set(folder, first, rows):
    """Kaldi's usual kind of directory, whose audio comes through a command."""
    tables = dict.fromkeys(("wav", "utt2spk", "utt2label"), "")
    for number in range(first, first + rows):
        sound = tone(2000 if number % 2 else 300, 0.3, level=0.2) + noise(0.3, seed=number) / 4
        values = (f"cat {save(folder / f'{number}.wav', sound)} |", f"s{number // 2}", number % 2)
        for name, value in zip(tables, values, strict=True):
            tables[name] += f"u{number} {value}\n"
    write_files(folder, **tables)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def run(home, work, *words, clone=ROOT):
    """The first release's recipe, as it is once its clone has been updated to `clone`."""
    text = (home / "run.sh").read_text().replace(str(home.parent / "code"), str(clone))
    options = ["--workdir", work, "--nj", 1, "--ngpu", 0, *words]
    command = ["bash", "-c", text.replace("${BASH_SOURCE[0]}", "$0"), home / "run.sh", *map(str, options)]
    result = subprocess.run(command, env=environment(PYTHONPATH=""), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def python(clone, *words):
    command = [sys.executable, *map(str, words)]
    return subprocess.check_output(command, cwd=clone, env=environment(PYTHONPATH=clone), text=True)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("the first release is not in this copy's history")
    (code := tmp_path_factory.mktemp("released") / "code").mkdir()
    subprocess.run(["tar", "-x"], cwd=code, input=archive.stdout, check=True)
    return code


@pytest.fixture(scope="module")
def home(released):
    python(released, "-m", "detoxy.cli.main", "new", home := released.parent / "recipe")
    write_set(home / "data" / "train", 100, 24)
    write_set(home / "data" / "dev", 200, 6)
    (home / "profiles" / "own.yaml").write_text(PROFILE)
    run(home, home / "work", clone=released)
    assert json.loads((home / "work/steps/format").read_text()) == 1
    return home


def test_every_model_of_the_released_profiles_keeps_its_fingerprint(released, tmp_path):
    """Both plan from the release's own files, so only a change in the code can make a difference."""
    shutil.copytree(released / "conf", profiles := tmp_path / "profiles")
    shutil.copytree(released / "egs/detoxy/profiles", profiles, dirs_exist_ok=True)
    old, new = (
        json.loads(python(clone, "-c", TRAININGS.replace("PACKAGE", package), tmp_path))
        for clone, package in ((released, "pipeline"), (ROOT, "recipe"))
    )
    assert {"paper train_pretrain_large", "paper train_text_cc", "voiced probe_layers"} < old.keys()
    assert {name: new[name] for name in old} == old


def test_a_released_export_gives_the_scores_that_the_release_got(home):
    export, clips = read_export(home / "work/export"), read_index(home / "work/dump/dev")
    scorer, scores = (
        SpeechScorer(export, choose_device("fp32", 0)),
        read_scores(home / "work/exp/fbank/dev/scores"),
    )
    found = [scorer.probabilities(clip.read())[0] for clip in clips]
    assert found == pytest.approx([scores[clip.id] for clip in clips], abs=1e-4)


def test_a_released_folder_is_copied_and_given_a_test_set_with_nothing_trained_again(home, tmp_path):
    work = shutil.copytree(home / "work", tmp_path / "the copy")
    # The report has gained figures since.
    assert started(run(home, work)) == {"report"}
    assert not list(work.glob("**/*.old*"))
    assert all(place.startswith(f"{work}/") for place in table(work / "data/train/feats.scp").values())

    write_set(calls := home / "data" / "test_calls", 300, 6)
    try:
        again = run(home, work, "--stop-stage", 7)
    finally:
        shutil.rmtree(calls)
    assert started(again).isdisjoint({"dump_train", "train_fbank"})
    assert "keeps the test set that it once split off train" in again.stderr
    sets = results(work)["systems"]["fbank"]
    assert list(sets) == ["dev", "test", "test_calls"]
    flagged = [float(score) > 0.5 for score in table(work / "exp/fbank/test_calls/scores").values()]
    assert sets["test_calls"]["macro_f1"] == pytest.approx(f1_score([0, 1] * 3, flagged, average="macro"))


def test_a_small_run_in_a_finished_folder_loses_nothing(home, tmp_path):
    work = shutil.copytree(home / "work", tmp_path / "work")
    for folder in ("export", "dump/train", "exp/references", "exp/report"):
        (work / folder / "notes.txt").write_text("mine")
    before = {name: contents(work / name) for name in ("export", "exp/report")}
    run(home, work, "--max-utts", 4)
    assert (work / "export.old1/notes.txt").read_text() == "mine"
    assert {name: contents(work / f"{name}.old1") for name in before} == before
    assert (work / "dump/train.old1/notes.txt").exists() and (work / "exp/references/notes.txt").exists()
    assert any("subset" in note for note in read_export(work / "export").notes)
    assert read_export(work / "export.old1").notes == []
