"""Jobs that are submitted again, that span nodes, or that have lost their launcher, on real schedulers."""

import shutil
import sys

import pytest

from detoxy.launch import receipts
from detoxy.launch.request import LaunchError
from detoxy.launch.words import protect
from tests.launch.clusters import wait_for
from tests.launch.support import AWKWARD_FOLDER, ROOT, finish, is_locked, launch, output, program, start
from tests.launch.test_cluster import train
from tests.processes import kill, tree

pytestmark = pytest.mark.slow
# The first time it runs, it waits to be warned.
WARNED = """
[ -e ran ] && { echo resumed; exit 0; }
touch ran
until [ -e "$DETOXY_WARNING_FILE" ]; do sleep 0.1; done
echo warned
"""


def test_only_the_tasks_that_saved_run_again(cluster, tmp_path):
    program(tmp_path, "task", "echo ran; [ $1 = 2 -o -e $1.saved ] && exit 0; touch $1.saved; exit 75")
    arguments = ["--resubmit", "3", "JOB=1:3", "JOB.log", "./task", "JOB"]
    status, errors = launch(cluster.launcher, *arguments, cwd=tmp_path, env=cluster.environment)
    assert (status, errors.count("submitting the job again")) == (0, 1)
    assert [len(output(tmp_path / f"{task}.log")) for task in (1, 2, 3)] == [2, 1, 2]


@pytest.mark.parametrize(("codes", "runs"), [("75 75", 2), ("75 1", 1)])
def test_resubmission_is_bounded_and_no_cure_for_a_fault(slurm, tmp_path, codes, runs):
    program(tmp_path, "task", f"echo ran; codes=(- {codes}); exit ${{codes[$1]}}")
    arguments = ["--resubmit", "1", "JOB=1:2", "JOB.log", "./task", "JOB"]
    status, errors = launch("slurm.pl", *arguments, cwd=tmp_path, env=slurm.environment)
    assert (status, len(output(tmp_path / "1.log"))) == (1, runs)
    assert ("as often as it may be (1)" in errors) == (runs == 2)


def test_slurm_warns_before_the_time_limit(slurm, tmp_path):
    program(tmp_path, "task", f"scontrol update JobId=$SLURM_JOB_ID TimeLimit=2{WARNED}")
    arguments = ["--time", "60", "--resubmit", "1", "log", "./task"]
    assert launch("slurm.pl", *arguments, cwd=tmp_path, env=slurm.environment) == (0, "")
    assert output(tmp_path / "log") == ["warned"]


def test_on_grid_engine_a_job_is_warned_and_then_submitted_again(grid_engine, tmp_path):
    program(tmp_path, "task", f"{WARNED}sleep 300")
    arguments = ["--time", "0:0:8", "--resubmit", "1", "log", "./task"]
    status, errors = launch("queue.pl", *arguments, cwd=tmp_path, env=grid_engine.environment)
    assert (status, output(tmp_path / "log")) == (0, ["warned", "resumed"])
    assert "task 1: time limit" in errors


@pytest.mark.alone
def test_the_time_limit_of_a_grid_engine_queue_is_known_for_one(grid_engine, tmp_path):
    grid_engine.run("qconf", "-mattr", "queue", "h_rt", "0:0:2", "all.q")
    try:
        status, errors = launch("queue.pl", "log", "sleep", "300", cwd=tmp_path, env=grid_engine.environment)
    finally:
        grid_engine.run("qconf", "-mattr", "queue", "h_rt", "INFINITY", "all.q")
    assert status == 1
    assert "task 1: time limit" in errors


@pytest.mark.alone
def test_a_pre_empted_job_saves_and_is_submitted_again(slurm, tmp_path):
    launcher, _ = train(slurm, tmp_path, "--resubmit", "1")
    slurm.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true")
    status, errors = finish(launcher)
    assert status == 0
    assert "task 1: pre-empted" in errors
    assert [line for line in output(tmp_path / "log") if line != "Terminated"] == [
        "training",
        "saved",
        "resumed",
    ]


def start_on_two_nodes(cluster, folder, body):
    program(folder, "task", body)
    command = [sys.executable, "-m", "detoxy.launch.nodes", "2", str(folder / "scratch"), "./task"]
    arguments = ["--num-nodes", "2", "--num-threads", "2", "--mem", "1G", "log", *map(protect, command)]
    return start(
        cluster.launcher, *arguments, cwd=folder, env={**cluster.environment, "PYTHONPATH": str(ROOT)}
    )


def test_a_command_runs_once_on_each_node(cluster, tmp_path):
    folder = tmp_path / AWKWARD_FOLDER
    folder.mkdir()
    body = 'echo $DETOXY_NODES $OMP_NUM_THREADS $SLURMD_NODENAME >$DETOXY_NODE; touch "$DETOXY_MEETING_FILE"'
    assert finish(start_on_two_nodes(cluster, folder, body)) == (0, ""), (folder / "log").read_text()
    names = {"slurm": [" node1", " node2"], "sge": ["", ""]}[cluster.backend]
    assert [(folder / node).read_text() for node in "01"] == [f"2 2{name}\n" for name in names]


def test_a_node_that_fails_ends_the_job(cluster, tmp_path):
    status, errors = finish(
        start_on_two_nodes(cluster, tmp_path, "[ $DETOXY_NODE = 1 ] && exit 3; sleep 300")
    )
    assert status == 1
    assert "job failed" in errors


def test_nodes_that_saved_say_so_together(slurm, tmp_path):
    _, errors = finish(start_on_two_nodes(slurm, tmp_path, "sleep $DETOXY_NODE; exit 75"))
    assert "saved its work and stopped" in errors


def test_a_job_whose_launcher_and_guardian_died_is_ended_from_its_receipt(cluster, tmp_path, monkeypatch):
    folder = tmp_path / "logs"
    folder.mkdir()
    launcher, job = train(cluster, folder)
    kill(tree(launcher.pid))
    finish(launcher)
    for name, value in cluster.variables.items():
        monkeypatch.setenv(name, value)
    said = []
    receipts.end_abandoned_jobs(shutil.copytree(folder, tmp_path / "copy"), said.append)
    assert (said, is_locked(folder / "lock")) == ([], True)

    receipts.end_abandoned_jobs(folder, said.append)
    assert said == [f"cancelling job {job}, which an earlier run left behind"]
    assert not is_locked(folder / "lock")
    assert not list(folder.glob("q/*/*.receipt"))


def test_a_silent_scheduler_is_no_proof_that_a_job_has_ended(tmp_path, monkeypatch):
    receipt = tmp_path / "q" / "job" / "slurm.pl.receipt"
    receipt.parent.mkdir(parents=True)
    receipt.write_text("Submitted batch job 12\n")
    program(tmp_path, "squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(receipts, "PATIENCE_SECONDS", 0)
    with pytest.raises(LaunchError, match=r"job 12 may still be running .*Unable to contact.* delete /"):
        receipts.end_abandoned_jobs(tmp_path, print)
    assert receipt.exists()


def test_every_node_gets_its_time_to_save(slurm, tmp_path):
    body = "trap 'sleep 4; touch saved$DETOXY_NODE; exit 75' TERM\n"
    # The last sleep keeps the shell alive if Slurm signals its child first.
    body += "echo $SLURM_JOB_ID >$DETOXY_NODE; sleep 300 & wait; sleep 2"
    launcher = start_on_two_nodes(slurm, tmp_path, body)
    wait_for(lambda: all((tmp_path / node).exists() and (tmp_path / node).read_text() for node in "01"))
    slurm.run("scancel", (tmp_path / "0").read_text().strip())
    assert "task 1: cancelled" in finish(launcher)[1]
    assert sorted(path.name for path in tmp_path.glob("saved*")) == ["saved0", "saved1"], output(
        tmp_path / "log"
    )
