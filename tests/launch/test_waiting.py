"""On real schedulers, a job that is held or can never start says so."""

import re

import pytest

from tests.launch.clusters import wait_for
from tests.launch.support import finish, start
from tests.launch.test_cluster import train


def told(launcher):
    """The job and the reason in the launcher's next message."""
    line = launcher.stderr.readline()
    match = re.search(r"job (\d+) is (.*); still waiting", line)
    assert match, line
    return match.groups()


@pytest.mark.alone
def test_what_no_host_offers_fails_and_leaves_nothing_in_the_queue(grid_engine, tmp_path):
    cases = {
        "--gpu 9": "offers only hc:gpu=8",
        "--num-threads 99 --mem 1M JOB=1:2": "-pe smp 99",
        "-l mem_free=99T": "offers only hl:mem_total",
    }
    launchers = [
        start(
            "queue.pl", *options.split(), f"{number}.JOB", "true", cwd=tmp_path, env=grid_engine.environment
        )
        for number, options in enumerate(cases)
    ]
    for launcher, cause in zip(launchers, cases.values(), strict=True):
        status, errors = finish(launcher)
        assert status == 1
        assert re.search(f"cannot start .*{cause}", errors), errors
    assert not grid_engine.run("qstat", "-s", "p")


@pytest.mark.alone
def test_grid_engine_jobs_that_may_yet_start(grid_engine, tmp_path):
    def submit(*options):
        return start(
            "queue.pl", *options, f"log{options[0]}", "true", cwd=tmp_path, env=grid_engine.environment
        )

    (tmp_path / "held.conf").write_text("command qsub -h -cwd -S /bin/bash\n")
    grid_engine.run("qmod", "-d", "g.q")
    try:
        # A dry run knows no mem_free, and would call this job hopeless.
        closed = submit("--gpu", "1", "--mem", "1M")
        held, on_demand = submit("--config", "held.conf"), submit("-w", "w", "-l", "gpu=9")
        assert "out of service" in told(closed)[1]
    finally:
        grid_engine.run("qmod", "-e", "g.q")
    job, reason = told(held)
    assert reason.startswith("held until")
    grid_engine.run("qrls", job)
    assert finish(closed) == finish(held) == (0, "")
    assert "too much for the hosts that there are now" in told(on_demand)[1]
    on_demand.terminate()
    assert finish(on_demand)[0] == 2


@pytest.mark.parametrize(("state", "reason"), [([], "held"), (["State=SpecialExit"], "SPECIAL_EXIT")])
def test_a_job_that_slurm_requeues_and_holds(slurm, tmp_path, state, reason):
    launcher, job = train(slurm, tmp_path)
    slurm.run("scontrol", "requeuehold", *state, job)
    assert re.match(f"held .*{reason}", told(launcher)[1])
    wait_for(lambda: "COMPLETING" not in slurm.run("squeue", f"--jobs={job}", "--format=%T"))
    slurm.run("scontrol", "release", job)
    assert finish(launcher)[0] == 0


@pytest.mark.alone
def test_a_slurm_job_that_waits_for_a_drained_node(slurm, tmp_path):
    slurm.run("scontrol", "update", "NodeName=node2", "State=DRAIN", "Reason=test")
    try:
        launcher = start("slurm.pl", "-w", "node2", "log", "true", cwd=tmp_path, env=slurm.environment)
        assert re.search("ReqNodeNotAvail|DRAINED", told(launcher)[1])
    finally:
        slurm.run("scontrol", "update", "NodeName=node2", "State=RESUME")
    assert finish(launcher)[0] == 0
