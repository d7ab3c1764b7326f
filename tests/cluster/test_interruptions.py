"""What can happen to a run on Slurm. Its classifier would train for ever, so nothing depends on speed."""

import re
import signal

import pytest

from tests.cluster.toy import finish, log_of, said, status
from tests.launch.clusters import wait_for
from tests.processes import kill, tree

pytestmark = pytest.mark.slow
ENDLESS = "e2e.w2v.training.max_epochs=999999 e2e.w2v.training.patience=999999"


class Scene:
    def __init__(self, toy, slurm, work):
        self.toy, self.slurm, self.work = toy, slurm, toy.before_stage(5, work)
        self.runs = []

    def start(self, *words):
        options = ("--systems", "w2v", "--stop-stage", 5, "--overrides", ENDLESS, *words)
        self.runs.append(self.toy.start(self.work, *options, cluster=self.slurm))
        return self.runs[-1]

    def wait_for(self, pattern):
        """The first match in the trainer's log."""

        def found():
            return re.search(pattern, log_of(self.work, "train_w2v"), re.DOTALL)

        wait_for(lambda: found() or self.runs[-1].poll() is not None, 600)
        assert found(), said(self.work)
        return found()

    def jobs(self):
        return self.slurm.run("squeue", "--noheader", "--format=%i", "--name=train_w2v.sh").split()

    def step(self):
        return next(step for step in status(self.work)["steps"] if step["name"] == "train_w2v")

    def assert_resumed_where_it_stopped(self):
        stopped, resumed = self.wait_for(
            r"saved after update (\d+)\n(?!.*saved after).*Resuming after update (\d+)"
        ).groups()
        assert stopped == resumed


@pytest.fixture
def scene(toy, slurm, tmp_path):
    scene = Scene(toy, slurm, tmp_path / "work")
    yield scene
    for run in scene.runs:
        run.terminate()
        finish(run)
    # Its jobs go with run.sh.
    wait_for(lambda: not scene.jobs(), 300)


def test_scancel_ends_the_run_and_the_job_is_not_submitted_again(scene):
    run = scene.start()
    scene.wait_for("Epoch 1:")
    assert (scene.step()["state"], status(scene.work)["holder"].split()[1]) == ("running", str(run.pid))
    scene.slurm.run("scancel", *scene.jobs())
    assert finish(run) == 1
    assert "task 1: cancelled" in said(scene.work)
    assert "submitting the job again" not in said(scene.work)
    assert (scene.step()["state"], scene.step()["reason"]) == ("failed", "cancelled")
    assert (scene.work / "exp/w2v/checkpoint.pt").exists()


def test_a_requeued_job_of_two_nodes_goes_on_where_it_stopped(scene):
    run = scene.start("--nodes", 2)
    scene.wait_for("Epoch 1:")
    (job,) = scene.jobs()
    scene.slurm.run("scontrol", "requeue", job)
    scene.assert_resumed_where_it_stopped()
    assert (scene.jobs(), run.poll()) == ([job], None)


def test_after_a_time_limit_a_new_job_goes_on_where_it_stopped(scene):
    scene.start("--cmd", "slurm.pl --time 60")
    scene.wait_for("Epoch 1:")
    (job,) = scene.jobs()
    # Slurm looks at limits every 30 s. The job need not burn a core meanwhile, and is woken before TERM.
    scene.slurm.run("scancel", "--full", "--signal=STOP", job)
    scene.slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+5")
    scene.assert_resumed_where_it_stopped()
    assert f"job {job}, task 1: time limit" in said(scene.work)
    assert "submitting the job again (1 of at most 2)" in said(scene.work)
    assert scene.jobs() not in ([], [job])


def test_the_next_run_ends_a_job_that_outlived_its_whole_run(scene):
    first = scene.start()
    scene.wait_for("Epoch 1:")
    (job,) = scene.jobs()
    scene.slurm.run("scancel", "--full", "--signal=STOP", job)
    assert finish(scene.start()) == 1
    assert f"another run (process {first.pid} on" in said(scene.work)

    kill(tree(first.pid))
    assert (finish(first), scene.jobs()) == (-signal.SIGKILL, [job])
    scene.start()
    scene.wait_for("Resuming after update")
    assert f"Cancelling job {job}, which an earlier run left behind" in said(scene.work)
    assert job not in scene.jobs()
