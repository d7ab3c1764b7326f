"""GPUs and memory on a real Grid Engine with Kaldi's definitions. Only nvidia-smi is a stand-in."""

import os
import re
import sys

import pytest

from detoxy.launch.gpu_pool import GpuPool
from detoxy.launch.words import protect
from tests.launch.clusters import GPUS, MEMORY_MB, wait_for
from tests.launch.support import ROOT, finish, launch, output, program, start


@pytest.fixture
def environment(grid_engine, tmp_path):
    listing = "\n".join(f"GPU {number}: A (UUID: GPU-{number})" for number in range(GPUS))
    program(tmp_path, "nvidia-smi", f"if [ $1 = -L ]; then echo '{listing}'; else cat {tmp_path}/busy; fi")
    return {
        **grid_engine.environment,
        "PATH": f"{tmp_path}:{grid_engine.environment['PATH']}",
        "PYTHONPATH": str(ROOT),
        "DETOXY_GPU_LOCKS": str(tmp_path / "locks"),
    }


def test_a_job_of_the_papers_shape_runs_and_is_charged_what_it_uses(environment, tmp_path):
    program(tmp_path, "task", "echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS; qhost -F gpu,ram_free")
    # The bare `wait` must not wait for the process that holds the GPUs.
    arguments = ["--num-threads", "64", "--mem", "16M", "--gpu", "8", "log", "./task", ";", "wait"]
    assert launch("queue.pl", *arguments, cwd=tmp_path, env=environment) == (0, "")
    assert output(tmp_path / "log")[0] == "0,1,2,3,4,5,6,7 64"
    left = dict(re.findall(r"hc:(\w+)=([\d.]+)", (tmp_path / "log").read_text()))
    assert (float(left["gpu"]), float(left["ram_free"]) * 1024) == (0, MEMORY_MB - 64 * 16)


def test_jobs_on_one_node_get_their_own_gpus_and_leave_those_of_others(environment, tmp_path):
    (tmp_path / "busy").write_text("GPU-0\nGPU-3\n")
    program(
        tmp_path,
        "task",
        "echo $CUDA_VISIBLE_DEVICES; touch $1; until [ -e 1 -a -e 2 -a -e 3 ]; do sleep 0.1; done",
    )
    # With -V, the GPUs of the machine that submits would pass for the site's choice.
    arguments = ["-V", "--num-threads", "4", "--gpu", "2", "JOB=1:3", "JOB.log", "./task", "JOB"]
    environment["CUDA_VISIBLE_DEVICES"] = "0,1"
    assert launch("queue.pl", *arguments, cwd=tmp_path, env=environment) == (0, "")
    assert sorted(output(tmp_path / f"{task}.log") for task in "123") == [["1,2"], ["4,5"], ["6,7"]]


def test_a_job_waits_for_gpus_that_are_held_unless_the_site_chose_them(environment, tmp_path, monkeypatch):
    monkeypatch.setenv("DETOXY_GPU_LOCKS", environment["DETOXY_GPU_LOCKS"])
    lease = GpuPool({str(number): f"GPU-{number}" for number in range(GPUS)}, GPUS, shared=True).lease()
    show = ["printenv", "CUDA_VISIBLE_DEVICES"]
    waiting = start("queue.pl", "--gpu", "1", "waits", *show, cwd=tmp_path, env=environment)
    wait_for(lambda: (tmp_path / "waits").exists() and "waiting for GPUs" in (tmp_path / "waits").read_text())
    (tmp_path / "path.sh").write_text("export CUDA_VISIBLE_DEVICES=5\n")
    assert launch("queue.pl", "--gpu", "1", "chosen", *show, cwd=tmp_path, env=environment) == (0, "")
    lease.close()
    assert finish(waiting) == (0, "")
    assert [output(tmp_path / log)[-1] for log in ("waits", "chosen")] == ["0", "5"]


def test_each_node_of_a_job_takes_its_own_gpus(environment, tmp_path):
    program(tmp_path, "task", "echo $CUDA_VISIBLE_DEVICES >$DETOXY_NODE")
    command = [sys.executable, "-m", "detoxy.launch.nodes", "2", str(tmp_path / "scratch"), "./task"]
    arguments = ["--num-nodes", "2", "--num-threads", "8", "--gpu", "3", "log", *map(protect, command)]
    assert launch("queue.pl", *arguments, cwd=tmp_path, env=environment) == (0, "")
    assert [(tmp_path / node).read_text() for node in "01"] == ["0,1,2\n", "3,4,5\n"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_users_share_the_locks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o1777)
    monkeypatch.setenv("DETOXY_GPU_LOCKS", ".")
    pool = GpuPool({"0": "GPU-0", "1": "GPU-1"}, 1, shared=True)
    mask = os.umask(0o077)
    try:
        leases = [pool.lease()]
        os.seteuid(65534)
        leases.append(pool.lease())
    finally:
        os.seteuid(0)
        os.umask(mask)
    assert [lease.environment["CUDA_VISIBLE_DEVICES"] for lease in leases] == ["0", "1"]
    for lease in leases:
        lease.close()
