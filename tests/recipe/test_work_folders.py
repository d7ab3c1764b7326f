"""What becomes of a finished work folder, on a user's own data. The first release makes it."""

import json
import shutil
import subprocess

import pytest
from sklearn.metrics import f1_score

from detoxy.config.profile import ROOT
from detoxy.detection.exported import read_export
from tests.audio.sounds import noise, save, tone
from tests.datadir.support import write_files
from tests.recipe.shell import environment, results, run_sh, started, table

pytestmark = pytest.mark.slow
FIRST_RELEASE = "95497d1"
PROFILE = """
labels: {data: data}
speech: {clean: {corpus: labelled}}
e2e: {fbank: {config: classifier/fbank.yaml, training: {max_epochs: 2}}}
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


def options(home, work):
    return "--profile", home / "own.yaml", "--workdir", work, "--nj", 1, "--ngpu", 0


def run(home, work, *words):
    return run_sh(*options(home, work), *words)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("the first release is not in this copy's history")
    (home / "code").mkdir()
    subprocess.run(["tar", "-x"], cwd=home / "code", input=archive.stdout, check=True)
    write_set(home / "data" / "train", 100, 24)
    write_set(home / "data" / "dev", 200, 6)
    (home / "own.yaml").write_text(PROFILE)
    command = ["./run.sh", *map(str, options(home, home / "work"))]
    subprocess.run(command, cwd=home / "code", env=environment(PYTHONPATH=""), check=True)
    assert json.loads((home / "work/steps/format").read_text()) == 1
    return home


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
