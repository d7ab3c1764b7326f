"""The test profile on real schedulers, held to the scores that it gets under run.pl."""

import json
import re
import shutil

import pytest

from tests.cluster.toy import LAST_STAGE, log_of, started, status

pytestmark = pytest.mark.slow


def ran_on_a_node(log):
    return log.read_text().startswith("# Running on")


def test_every_stage_on_slurm(toy, slurm, tmp_path):
    work = tmp_path / "my work"
    toy.run(work, cluster=slurm)
    toy.assert_same_scores(work, within=1e-4)
    steps = status(work)["steps"]
    assert {(step["stage"], step["state"]) for step in steps} == {(n, "done") for n in range(LAST_STAGE + 1)}
    assert [log.name for log in (work / "log").glob("*.log") if not ran_on_a_node(log)] == [
        "model_toys--bert.log"
    ]
    assert next(len(step["logs"]) for step in steps if step["name"] == "decode_asr_toy") == 2


def test_array_and_training_jobs_on_grid_engine(toy, grid_engine, tmp_path):
    work = toy.before_stage(5, tmp_path / "work")
    for name in ("train", "test"):
        shutil.rmtree(work / "dump" / name)
    toy.run(work, "--systems", "w2v", "--stop-stage", 5, cluster=grid_engine)
    toy.assert_same_scores(work, ["w2v"], within=1e-4)
    assert all(
        ran_on_a_node(work / "log" / f"{name}.log") for name in ("dump_test.1", "dump_test.2", "train_w2v")
    )


def test_a_classifier_on_two_nodes_scores_as_on_one(toy, slurm, tmp_path):
    work = toy.before_stage(5, tmp_path / "work")
    toy.run(work, "--systems", "w2v", "--stop-stage", 5, "--nodes", 2, cluster=slurm)
    assert "train_pretrain_tiny" not in started(work)
    toy.assert_same_scores(work, ["w2v"])
    two, one = (json.loads((each / "exp/w2v/history.json").read_text()) for each in (work, toy.reference))
    assert two["hardware"].endswith("fp32, 1 thread, 2 ranks")
    assert one["hardware"].endswith("fp32, 1 thread, 1 rank")
    assert two["epochs"] == [pytest.approx(epoch, abs=1e-4) for epoch in one["epochs"]]
    assert f"node[1-2] {work}/log/q/train_w2v." in slurm.run("squeue", "--states=all", "--format=%N %o")


def test_pretraining_on_two_nodes_keeps_its_batch(toy, slurm, tmp_path):
    work = toy.before_stage(3, tmp_path / "work")
    toy.run(work, "--systems", "pretrain_tiny", "--nodes", 2, cluster=slurm)
    two, one = (log_of(each, "train_pretrain_tiny") for each in (work, toy.reference))
    assert "Ranks: 2; batches of each in an update: [1]" in two
    assert "Ranks: 1; batches of each in an update: [2]" in one
    clips = [re.findall(r'"train_bsz": "(.*?)", "train_num_updates": "(\d+)"', log) for log in (two, one)]
    assert clips[0] == clips[1]
    assert clips[0][-1][1] == "12"
    assert (work / "exp/pretrain_tiny/model/model.safetensors").exists()
