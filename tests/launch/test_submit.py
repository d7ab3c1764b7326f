"""What the recipe and curation ask of a launcher."""

import pytest

from detoxy.errors import UserError
from detoxy.launch import submit
from detoxy.launch.request import parse
from detoxy.launch.submit import TASK, Allocation, ClusterSizes, Launcher, Needs, Submission
from detoxy.launch.usable_gpus import UsableGpus


@pytest.fixture
def workstation(monkeypatch):
    """16 cores, 20 GB and two GPUs."""
    monkeypatch.setattr(submit, "cpu_count", lambda: 16)
    monkeypatch.setattr(submit, "memory_bytes", lambda: 20 * 2**30)
    monkeypatch.setattr(submit, "select_gpus", lambda: UsableGpus(2))


@pytest.mark.parametrize(
    ("needs", "tasks", "threads"),
    [
        (Needs(memory_gb=1, array=True), 16, 1),
        (Needs(memory_gb=4, array=True), 5, 3),
        (Needs(memory_gb=1, array=True, parts=4), 4, 4),
        (Needs(memory_gb=1, array=True, gpu=True), 2, 8),
    ],
)
def test_a_local_array_has_the_tasks_that_fit_and_have_work(workstation, needs, tasks, threads):
    (given,) = Launcher("utils/run.pl").allocate([needs])
    assert (given.tasks, given.threads) == (tasks, threads)


def test_local_jobs_wait_for_memory(workstation):
    job = Allocation(memory_gb=8)
    assert [Launcher("utils/run.pl").has_room(job, [job] * count) for count in (1, 2)] == [True, False]
    assert Launcher("utils/slurm.pl").has_room(job, [job] * 9)


@pytest.mark.parametrize(("cmd_wins", "memory"), [(False, "2048M"), (True, "9G")])
def test_memory_is_asked_for_each_thread(tmp_path, cmd_wins, memory):
    launcher = Launcher("utils/slurm.pl --mem 9G", cluster=ClusterSizes(nj=3), cmd_wins=cmd_wins)
    (given,) = launcher.allocate([Needs(threads=2, memory_gb=4, array=True)])
    asked = parse(launcher.call(Submission("work", ["work", given.shard], tmp_path, given))[1:])
    assert (asked.options["mem"], asked.threads, asked.command(2)) == (memory, 2, "work 2/3")


def test_a_failure_shows_the_log_of_the_task_that_failed(tmp_path):
    command = ["sh", "-c", 'echo "$1 of $2"; [ "$1" != 2 ]', "sh", TASK, "a; b"]
    job = Submission("work", command, tmp_path / "a log", Allocation(array=True, tasks=3))
    with pytest.raises(UserError, match=r"(?s)work failed. The end of \S+/a log/work.2.log:.*    2 of a; b"):
        Launcher("utils/run.pl").run(job)
    assert "3 of a; b" in job.log(3).read_text()


@pytest.mark.parametrize("cmd", ["", "no-such.pl", "run.pl --mem '4G"])
def test_a_wrong_launcher_is_named(cmd):
    with pytest.raises(UserError, match="the launcher"):
        Launcher(cmd)
