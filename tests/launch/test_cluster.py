"""slurm.pl and queue.pl against real schedulers."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from detoxy.launch.words import protect
from tests.launch.clusters import Cluster, wait_for
from tests.launch.support import AWKWARD_FOLDER, finish, is_locked, launch, output, program, start

# Like a trainer, it saves and exits 0 when told to stop, and finishes when it is run again.
TRAINER = """
[ -e id ] && { echo resumed; exit 0; }
trap 'sleep 0.2; echo saved; exit 0' TERM
exec 9>lock; flock 9
echo training
echo "${SLURM_JOB_ID:-$JOB_ID}" >id.tmp; mv id.tmp id
sleep 300 & wait
sleep 2 # Slurm may signal the child first, which must not end this shell before its own signal comes
"""


def train(cluster: Cluster, folder: Path, *options: str) -> tuple[subprocess.Popen[str], str]:
    """Return the launcher and the job's id, once the job runs."""
    program(folder, "trainer", TRAINER)
    launcher = start(cluster.launcher, *options, "log", "./trainer", cwd=folder, env=cluster.environment)
    wait_for(lambda: (folder / "id").exists() or launcher.poll() is not None)
    assert (folder / "id").exists(), finish(launcher)
    return launcher, (folder / "id").read_text().strip()


def assert_killed(launcher: subprocess.Popen[str], folder: Path, cause: str, last: bool = True) -> None:
    status, errors = finish(launcher)
    assert status == 1
    assert f"task 1: {cause}" in errors
    assert errors.endswith("job failed, log is in log\n")
    log = (folder / "log").read_text()
    assert f"did not finish: {cause}" in (log.splitlines()[-1] if last else log)


def test_an_array_in_an_awkward_folder(cluster: Cluster, tmp_path: Path) -> None:
    folder = tmp_path / AWKWARD_FOLDER
    folder.mkdir()
    (folder / "path.sh").write_text("export OMP_NUM_THREADS=1 SITE=here\n")
    (folder / "a.2.log").write_text("from an earlier run\n")
    options = ["--num-threads", "2", "--mem", "1G", "--gpu", "0", "--max-jobs-run", "2", "JOB=2:3"]
    command = ["echo", protect(f"{AWKWARD_FOLDER}/JOB"), "$SITE", "$OMP_NUM_THREADS", "$HF_HOME"]
    environment = {**cluster.environment, "HF_HOME": "/my cache"}
    assert launch(cluster.launcher, *options, "a.JOB.log", *command, cwd=folder, env=environment) == (0, "")
    for task in (2, 3):
        log = folder / f"a.{task}.log"
        assert output(log) == [f"{AWKWARD_FOLDER}/{task} here 2 /my cache"]
        assert re.fullmatch(
            r"# Running on .*threads=2\n# Finished at .* with status 0\n", log.read_text(), re.S
        )
    assert not list((folder / "q").iterdir())


def test_failures_are_counted(cluster: Cluster, tmp_path: Path) -> None:
    # 99 and 100 mean "requeue" and "error state" to Grid Engine.
    program(tmp_path, "task", "codes=(- 99 0 100); exit ${codes[$1]}")
    arguments = ["JOB=1:3", "a\\b/JOB.log", "./task", "JOB", "|", "cat"]
    result = launch(cluster.launcher, *arguments, cwd=tmp_path, env=cluster.environment)
    assert result == (1, f"{cluster.launcher}: 2 / 3 failed, log is in a\\b/*.log\n")
    assert [(tmp_path / f"a\\b/{task}.log").read_text().split()[-1] for task in (1, 2, 3)] == [
        "99",
        "0",
        "100",
    ]


def test_a_kaldi_style_conf_file(cluster: Cluster, tmp_path: Path) -> None:
    commands = {"slurm": "sbatch --export=PATH", "sge": "qsub -v PATH -cwd -S /bin/bash -j y -l arch=*64*"}
    (tmp_path / "site.conf").write_text(f"command {commands[cluster.backend]}\ndefault gpu=0\noption gpu=0\n")
    arguments = ["--config", "site.conf", "log", "printenv", "HF_HUB_OFFLINE", "SWBD"]
    environment = {**cluster.environment, "HF_HUB_OFFLINE": "1", "SWBD": "/corpus", "DETOXY_EXPORT": "SWBD"}
    assert launch(cluster.launcher, *arguments, cwd=tmp_path, env=environment) == (0, "")
    assert output(tmp_path / "log") == ["1", "/corpus"]


def test_a_refused_job(cluster: Cluster, tmp_path: Path) -> None:
    option = {"slurm": ["--gpu", "9"], "sge": ["-l", "gpus=1"]}[cluster.backend]
    status, errors = launch(cluster.launcher, *option, "log", "true", cwd=tmp_path, env=cluster.environment)
    assert status == 1
    assert re.search(r"could not submit the job: .*(gpu|node configuration).*The command was", errors, re.S)


def test_cancelled_by_someone_else(cluster: Cluster, tmp_path: Path) -> None:
    launcher, job = train(cluster, tmp_path, "--resubmit", "3")
    cluster.run({"slurm": "scancel", "sge": "qdel"}[cluster.backend], job)
    assert_killed(launcher, tmp_path, "cancelled")
    assert "resumed" not in output(tmp_path / "log")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 2), (signal.SIGKILL, -9)])
def test_the_job_ends_with_its_launcher(cluster: Cluster, tmp_path: Path, number: int, status: int) -> None:
    launcher, _ = train(cluster, tmp_path)
    os.killpg(launcher.pid, number)
    # This reads standard error to its end, and so waits for a killed launcher's guardian too.
    assert finish(launcher)[0] == status
    assert not is_locked(tmp_path / "lock")
    assert not list(tmp_path.glob("q/*/*.receipt"))


def test_a_requeued_task_appends_to_its_log(cluster: Cluster, tmp_path: Path) -> None:
    launcher, job = train(cluster, tmp_path)
    if cluster.backend == "slurm":
        cluster.run("scontrol", "requeue", job)
    else:
        wait_for(lambda: job in cluster.run("qstat", "-s", "r").split())
        cluster.run("qmod", "-rj", job)
    assert finish(launcher) == (0, "")
    saved = ["saved"] if cluster.backend == "slurm" else []  # Grid Engine kills without warning
    assert [line for line in output(tmp_path / "log") if line != "Terminated"] == [
        "training",
        *saved,
        "resumed",
    ]
    assert (tmp_path / "log").read_text().count("# Restarted by the scheduler") == 1


def test_passing_failures_of_the_clients(cluster: Cluster, tmp_path: Path) -> None:
    submit, query, message = {
        "slurm": ("sbatch", "squeue", "Unable to contact slurm controller (connect failure)"),
        "sge": ("qsub", "qstat", "unable to send message to qmaster"),
    }[cluster.backend]
    path = cluster.environment["PATH"]
    for name in (submit, query):
        real = f'exec {shutil.which(name, path=path)} "$@"'
        program(tmp_path, name, f"[ -e $0.failed ] && {real}; touch $0.failed; echo '{message}' >&2; exit 1")
    program(tmp_path, "task", f"until [ -e {query}.failed ]; do sleep 0.1; done; sleep 0.5; exit 3")
    environment = {**cluster.environment, "PATH": f"{tmp_path}:{path}"}
    status, errors = launch(cluster.launcher, "log", "./task", cwd=tmp_path, env=environment)
    assert status == 1
    assert re.fullmatch(r".*trying again.*\n.*still waiting.*\n.*job failed.*\n", errors)
    assert (tmp_path / "log").read_text().endswith("with status 3\n")


def test_grid_engines_error_state(grid_engine: Cluster, tmp_path: Path) -> None:
    launcher = start("queue.pl", "-i", "/no/input", "log", "true", cwd=tmp_path, env=grid_engine.environment)
    assert_killed(launcher, tmp_path, "error state")
    assert "/no/input" in (tmp_path / "log").read_text()
    assert "Eqw" not in grid_engine.run("qstat")


def test_grid_engines_time_limit(grid_engine: Cluster, tmp_path: Path) -> None:
    launcher, _ = train(grid_engine, tmp_path, "--time", "2")
    assert_killed(launcher, tmp_path, "time limit")


def test_grid_engines_memory_limit(grid_engine: Cluster, tmp_path: Path) -> None:
    # Each stays within the limit that the kernel enforces; together they pass the scheduler's.
    program(tmp_path, "task", "for i in 1 2 3 4; do perl -e '$x = q(a) x 2e7; sleep 300' & done; wait")
    launcher = start(
        "queue.pl", "-l", "h_vmem=100M", "log", "./task", cwd=tmp_path, env=grid_engine.environment
    )
    assert_killed(launcher, tmp_path, "over a memory or time limit")


@pytest.mark.alone
def test_slurm_loses_the_node(slurm: Cluster, tmp_path: Path) -> None:
    (tmp_path / "site.conf").write_text("command sbatch --nodelist=node1 --no-requeue\n")
    launcher, _ = train(slurm, tmp_path, "--config", "site.conf")
    slurm.run("scontrol", "update", "NodeName=node1", "State=DOWN", "Reason=test")
    try:
        # A node that Slurm has given up may still be running, and add to the log afterwards.
        assert_killed(launcher, tmp_path, "node lost", last=False)
    finally:
        slurm.run("scontrol", "update", "NodeName=node1", "State=RESUME")
        wait_for(lambda: slurm.run("sinfo", "-h", "-o", "%T").strip() == "idle")
