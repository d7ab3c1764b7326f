"""Launchers that run inside a real Slurm job, as when run.sh itself is given to sbatch."""

import sys

import pytest

from detoxy.launch import enclosing
from tests.launch.clusters import wait_for
from tests.launch.support import ROOT, UTILS, output, program


def inside_a_job(slurm, folder, launcher):
    program(
        folder, "task", "echo $SLURMD_NODENAME $SLURM_JOB_NAME ${CUDA_VISIBLE_DEVICES-none} >$DETOXY_NODE"
    )
    sizes = "--num-nodes 2 --num-threads 2 --mem 1G"
    call = f"{UTILS}/{launcher} {sizes} log {sys.executable} -m detoxy.launch.nodes 2 scratch ./task"
    program(folder, "outer", f"PYTHONPATH={ROOT} srun --ntasks=1 {call}; touch ended")
    outer = ["--mem=500M", "--ntasks=1", "--gres=gpu:1", "--nodelist=node1", "--output=outer.log"]
    slurm.run("sbatch", *outer, f"--chdir={folder}", folder / "outer")
    wait_for((folder / "ended").exists)
    assert ((folder / "outer.log").read_text(), output(folder / "log")) == ("", [])
    return [(folder / node).read_text().split() for node in "01"]


@pytest.mark.alone
def test_a_job_inherits_nothing_of_the_outer_one(slurm, tmp_path):
    (tmp_path / "site.conf").write_text(
        (ROOT / "conf/slurm.conf").read_text() + "command sbatch --job-name=of-$SLURM_JOB_NAME\n"
    )
    nodes = inside_a_job(slurm, tmp_path, "slurm.pl --config site.conf")
    assert nodes == [["node1", "of-outer", "none"], ["node2", "of-outer", "none"]]


@pytest.mark.alone
def test_a_job_sees_its_own_gpus_on_each_node(slurm, tmp_path):
    nodes = inside_a_job(slurm, tmp_path, "slurm.pl --gpu 2")
    # The outer job holds the first GPU of node1.
    assert [(node, gpus) for node, _, gpus in nodes] == [("node1", "1,2"), ("node2", "0,1")]


@pytest.mark.alone
def test_the_nodes_of_run_pl_stay_on_this_machine(slurm, tmp_path):
    assert inside_a_job(slurm, tmp_path, "run.pl") == [["node1", "outer", "0"]] * 2


def test_the_users_own_settings_are_kept():
    own = dict.fromkeys(["SLURM_CONF", "SBATCH_ACCOUNT", "SLURM_CLUSTERS", "HF_HOME"], "")
    assert enclosing.variables({**own, "SLURM_HINT": ""}) == []
    job = ["SLURM_JOB_ID", "SLURM_CPU_BIND", "SRUN_CPUS_PER_TASK", "SBATCH_MEM_BIND", "DETOXY_NODES"]
    assert enclosing.variables({**own, **dict.fromkeys(job, "")}) == job
