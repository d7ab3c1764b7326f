"""`detoxy status`, and who holds a work folder."""

import fcntl
import json
import shutil
import subprocess
import sys

import pytest

from detoxy.config.profile import ROOT
from tests.cluster.toy import finish, said, status
from tests.launch.clusters import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def work(toy, tmp_path):
    """A finished run. Its one step that depends on where the folder lies is made again."""
    work = shutil.copytree(toy.reference, tmp_path / "work", symlinks=True)
    toy.run(work, "--stop-stage", 1)
    return work


def detoxy_status(*words):
    command = [sys.executable, "-m", "detoxy.cli.main", "status", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def unusual(work):
    return {
        step["name"]: (step["state"], step["reason"])
        for step in status(work)["steps"]
        if step["state"] != "done"
    }


def test_a_finished_run_is_shown_and_left_untouched(toy):
    def stamps():
        return {path: path.lstat().st_mtime_ns for path in toy.reference.rglob("*")}

    before = stamps()
    rows = [line.split() for line in detoxy_status(toy.reference).stdout.splitlines()]
    assert ["5", "train_w2v", "done", str(toy.reference / "log/train_w2v.log")] in rows
    assert rows[-1][:3] == ["Last", "run:", "./run.sh"]
    assert stamps() == before
    (line,) = (toy.reference / "log/commands").read_text().splitlines()
    assert line.split("\t")[1] == status(toy.reference)["command"]


def test_stale_failed_and_pending_steps(toy, work):
    (work / "exp/gold_db/dev/scores").unlink()
    (work / "steps/export.json").unlink()
    record = work / "steps/wer_asr_toy.json"
    record.write_text(record.read_text().replace('"done"', '"started"'))
    found = unusual(work)
    assert found.keys() == {"score_gold_db", "wer_asr_toy", "report", "export"}
    assert found["score_gold_db"] == ("stale", "exp/gold_db/dev/scores is missing")
    assert found["wer_asr_toy"] == ("failed", "interrupted; the same command resumes it")
    assert (found["report"][0], found["export"][0]) == ("stale", "pending")

    assert finish(toy.start(work, "--systems", "w2v", "--overrides", "e2e.w2v.layer=7")) == 1
    found = unusual(work)
    assert found["train_w2v"][0] == "failed"
    assert "layer 7 was asked for" in found["train_w2v"][1]
    assert found["score_w2v"][0] == "stale"

    # With the profile gone, the records still tell most of it.
    stored = json.loads((work / "steps/request").read_text())
    stored["request"]["profile"] = "gone.yaml"
    (work / "steps/request").write_text(json.dumps(stored))
    assert "no profile 'gone.yaml'" in status(work)["notes"][0]
    assert unusual(work)["score_gold_db"][0] == "stale"

    (work / "steps/request").write_text(json.dumps(stored | {"format": 2}))
    assert "has format 2" in detoxy_status(work).stderr


def test_another_folder_gets_one_line(tmp_path):
    result = detoxy_status("--json", tmp_path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert "is not a work folder" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_run_waits_for_the_jobs_of_a_dead_one(toy, tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    with (work / ".jobs.lock").open("w+") as job:
        fcntl.flock(job, fcntl.LOCK_SH)
        run = toy.start(work, "--stop-stage", 0)
        wait_for(lambda: "Waiting for the jobs of an earlier run" in said(work) or run.poll() is not None)
        assert not (work / "steps").exists()
    assert finish(run) == 0
