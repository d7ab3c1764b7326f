"""run.sh's options and its memory of what is done, on the cheapest system."""

import fcntl
import json
import shlex
import shutil
import subprocess

import pytest

from detoxy.config.profile import ROOT
from detoxy.evaluation.scores import read_scores
from tests.corpora.standins import build_corpora
from tests.recipe.shell import environment, results, run_sh, started

pytestmark = pytest.mark.slow
PROFILE = "e2e: {fbank: {config: classifier/fbank.yaml, training: {max_epochs: 3}}}"


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("options")
    corpora, labels = build_corpora(folder)
    (folder / "small.yaml").write_text(PROFILE)
    options = ["--profile", folder / "small.yaml", "--labels", labels]
    work = folder / "a $(false) 'JOB' folder"
    run_sh(*options, "--workdir", work, "--nj", 1, **corpora)
    return options, corpora, work


@pytest.fixture
def again(setting, tmp_path):
    """The finished work folder, put back as it was after the test, and a way to run in it."""
    options, corpora, work = setting
    shutil.copytree(work, tmp_path / "kept")
    yield work, lambda *words, **how: run_sh(*options, "--workdir", work, *words, **how, **corpora)
    shutil.rmtree(work)
    shutil.copytree(tmp_path / "kept", work)


def test_an_empty_work_folder_names_a_command_that_fills_it_and_nj_changes_nothing(setting, tmp_path):
    options, corpora, finished = setting
    words = [*options, "--workdir", tmp_path / "new work", "--nj", 3, "--stage", 3, "--stop-stage", 6]
    (message,) = run_sh(*words, check=False, **corpora).stderr.splitlines()
    program, *first = shlex.split(message.partition("Run this first: ")[2])
    assert (program, first[:4]) == ("./run.sh", ["--stage", "1", "--stop-stage", "2"])
    run_sh(*first, **corpora)
    assert "| fbank " in run_sh(*words, **corpora).stdout
    # The number of threads follows from --nj, and may change the order of a sum.
    here, there = (read_scores(work / "exp/fbank/test/scores") for work in (tmp_path / "new work", finished))
    assert here == pytest.approx(there, abs=1e-6)


def test_a_changed_setting_redoes_only_its_steps_and_keeps_the_old_weights(again):
    work, run = again
    weights = (work / "exp/fbank/model/head.safetensors").read_bytes()
    assert started(run("--overrides", "e2e.fbank.resources.memory_gb=3", "--nj", 2)) == set()
    assert started(run("--overrides", "e2e.fbank.training.learning_rate=0.5")) == {
        "train_fbank",
        "score_fbank",
        "report",
        "export",
    }
    assert (work / "exp/fbank.old1/model/head.safetensors").read_bytes() == weights
    assert (work / "exp/fbank/model/head.safetensors").read_bytes() != weights


def test_a_tagged_run_is_a_further_row_until_its_data_changes(again):
    work, run = again
    tagged = started(run("--seed", 2, "--tag", "two"))
    assert tagged == {"train_fbank_two", "score_fbank_two", "report", "export_two"}
    assert started(run()) == set()
    assert list(results(work)["systems"]) == ["fbank", "fbank_two"]
    run("--max-utts", 4, "--stop-stage", 7)
    assert list(results(work)["systems"]) == ["fbank"]
    assert results(work)["systems"]["fbank"]["test"]["n"] == 4
    assert "subset" in (work / "exp/report/RESULTS.md").read_text()


def test_a_sweep_trains_only_the_values_that_are_new(again):
    work, run = again
    swept = run("--sweep", "e2e.fbank.training.max_epochs=3,1", "--stop-stage", 6)
    assert started(swept) == {"train_fbank_max_epochs_1", "score_fbank_max_epochs_1"}
    assert len(json.loads((work / "exp/fbank_max_epochs_1/history.json").read_text())["epochs"]) == 1
    assert "| 1 | fbank |\n| 1 | " in swept.stdout and "Best on dev for fbank: e2e" in swept.stdout


def test_a_failed_job_shows_the_end_of_its_log(again):
    work, run = again
    (archive, *_) = (work / "data" / "train").rglob("*.ark")
    archive.unlink()
    errors = run("--seed", 3, check=False).stderr
    assert "train_fbank failed. The end of" in errors
    assert archive.name in errors
    assert "Traceback" not in errors


def test_a_kill_just_after_training_does_not_train_again(again):
    work, run = again
    record, weights = work / "steps/train_fbank.json", work / "exp/fbank/model/head.safetensors"
    record.write_text(record.read_text().replace('"done"', '"started"'))
    written = weights.stat().st_mtime_ns
    assert started(run()) == {"train_fbank"}
    assert weights.stat().st_mtime_ns == written


def test_a_second_run_in_the_same_folder_stops(again):
    work, run = again
    with (work / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run" in run(check=False).stderr


def test_a_dry_run_writes_nothing(tmp_path):
    printed = run_sh("--dry-run", "true", "--systems", "gold_db", "--workdir", tmp_path / "work").stdout
    steps = [line.split()[1] for line in printed.splitlines() if line.endswith("not run yet")]
    bert = "model_google-bert--bert-base-uncased"
    assert steps == [bert, "prepare_text", "train_text_db", "score_gold_db", "report"]
    assert not (tmp_path / "work").exists()


def test_a_folder_with_someone_elses_files_is_not_taken_for_a_work_folder(tmp_path):
    (tmp_path / "data" / "train").mkdir(parents=True)
    (tmp_path / "data" / "train" / "text").write_text("mine")
    assert "is not a work folder" in run_sh("--workdir", tmp_path, check=False).stderr
    assert (tmp_path / "data" / "train" / "text").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--systems", "w2v_19"], "did you mean 'w2v_l9'"),
        (["--profile", "voice"], "did you mean 'voiced'"),
        (["--stage", "5", "--stop-stage", "3"], "no range of stages"),
        (["--stage", "9"], "the last stage of ./run.sh is 8"),
        (["--redo", "train_fbnak"], "did you mean 'train_fbank'"),
        (["--nj", "many"], "--nj"),
        (["--cmd", "nothing.pl"], "launcher 'nothing.pl' was not found"),
        (["--tag", "x"], "marks nothing"),
        (["--tag", "x", "--overrides", "labels.seed=2"], "use another --workdir"),
        (["--labels", "nowhere"], "not a folder"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, words, message):
    (line,) = run_sh("--workdir", tmp_path, *words, check=False).stderr.splitlines()
    assert message in line


def test_path_sh_gives_the_command_and_the_launchers_in_any_folder(tmp_path):
    script = f". {shlex.quote(str(ROOT))}/path.sh && run.pl log detoxy --help"
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment(), check=True)
    assert "transcribe" in (tmp_path / "log").read_text()
