"""A run counts the GPUs that PyTorch can use before any work. Stand-ins play the driver and the GPUs."""

import os
import sys

import pytest

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.config.schema import Cluster
from detoxy.errors import UserError
from detoxy.launch import machine
from detoxy.recipe import gpu_check
from detoxy.recipe.jobs import launcher_for, size_jobs
from detoxy.recipe.plan import make_plan
from detoxy.recipe.request import Request
from detoxy.recipe.session import check_launcher
from tests.launch.support import program
from tests.models.fake_cuda import A100, V100
from tests.recipe.shell import run_sh

# Read by the probe's Python as it starts. It sees the GPUs that CUDA would show it.
SITE = """
import os, sys
if "detoxy.models.cuda" in sys.orig_argv:
    from tests.models import fake_cuda
    visible = [{gpus}[int(number)] for number in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
    fake_cuda.install(setattr, visible, **{options})
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(gpus, **options):
        listing = "\n".join(f"GPU {number}: {gpu[0]} (UUID: GPU-{number})" for number, gpu in enumerate(gpus))
        program(tmp_path, "nvidia-smi", f"[ $1 = -L ] && echo '{listing}'")
        (tmp_path / "sitecustomize.py").write_text(SITE.format(gpus=gpus, options=options))
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")
        monkeypatch.setenv("DETOXY_GPU_LOCKS", str(tmp_path / "locks"))

    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.setenv(name, "")  # so that it is put back
        monkeypatch.delenv(name)
    return install


@pytest.fixture
def check(tmp_path):
    def check(cmd, stop_stage=8, **options):
        """The most GPUs that a job of the default profile takes."""
        request = Request("./run.sh", ROOT, SHIPPED.parent, "mini", tmp_path / "work", **options)
        plan, launcher = make_plan(request), launcher_for(f"utils/{cmd}", request, Cluster())
        steps = [step for step in plan.steps.values() if step.stage <= stop_stage]
        check_launcher(launcher, steps, plan.context.layout)
        return max(job.size.gpus for job in size_jobs(steps, launcher, plan.context.layout))

    return check


def test_with_a_cpu_build_the_default_run_takes_the_cpu(install, check, caplog):
    install([A100], built=False)
    assert check("run.pl") == 0
    assert caplog.text.count("Running on the CPU") == 1
    assert "is a CPU build; install the cu130 build" in caplog.text


def test_gpus_that_are_asked_for_must_have_kernels(install, check):
    install([V100, A100])
    with pytest.raises(UserError, match=r"--ngpu is 2, .* has 1 .* no kernels for the Tesla V100.* cu126"):
        check("run.pl", ngpu=2)


def test_jobs_get_only_the_gpus_that_work(install, check, caplog):
    install([A100, V100, A100])
    assert check("run.pl") == 2
    assert machine.gpus() == {"0": "GPU-0", "2": "GPU-2"}
    assert os.environ["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert "Leaving some GPUs unused" in caplog.text


def test_a_pytorch_that_crashes_is_reported_unless_no_gpu_is_wanted(install, check, tmp_path, caplog):
    install([A100])
    (tmp_path / "sitecustomize.py").write_text("import os; os.write(2, b'no libcudnn'); os._exit(1)")
    assert check("run.pl", ngpu=0) == check("run.pl", stop_stage=2) == 0
    assert not caplog.text
    assert check("run.pl") == 0
    assert "PyTorch failed: no libcudnn" in caplog.text


@pytest.fixture(params=["slurm", "grid_engine"])
def cluster(request, monkeypatch):
    running = request.getfixturevalue(request.param)
    for name, value in running.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DETOXY_ENV", sys.prefix)
    return running


@pytest.mark.parametrize("cluster", ["grid_engine"], indirect=True)
def test_a_cluster_is_tried_with_one_job_for_each_build(cluster, install, check, tmp_path, monkeypatch):
    log = tmp_path / "work/log/check_gpus.log"
    install([A100])
    assert check(cluster.launcher, ngpu=0) == check(cluster.launcher, stop_stage=2) == 0
    assert not log.exists()
    assert check(cluster.launcher) == 1
    assert "cuda:0: works" in log.read_text()

    install([V100])
    assert check(cluster.launcher) == 1
    monkeypatch.setattr(gpu_check, "version", lambda _: "another")
    with pytest.raises(UserError, match=r"GPU nodes, .* no kernels for the Tesla V100.* cu126.* --ngpu 0"):
        check(cluster.launcher)


def test_a_cluster_without_the_gpu_queue_is_found_out_at_once(cluster, check, tmp_path):
    stock = ROOT / "conf" / {"slurm": "slurm.conf", "sge": "queue.conf"}[cluster.backend]
    text = stock.read_text().replace("--partition gpu", "--partition v100").replace("-q g.q", "-q v100.q")
    (tmp_path / "site.conf").write_text(text)
    with pytest.raises(UserError, match="check the partition or queue for GPUs"):
        check(f"{cluster.launcher} --config {tmp_path}/site.conf")


def test_run_sh_names_the_build_before_any_work(install, slurm, tmp_path):
    install([V100])
    work = tmp_path / "work"
    said = run_sh("--workdir", work, "--cmd", "slurm.pl", check=False, **slurm.variables).stderr
    assert "install the cu126 build" in said
    assert "Stage" not in said
    assert "Running on the CPU" in run_sh("--workdir", work, "--dry-run", "true").stdout
