"""What a step asks a launcher for."""

import fnmatch
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.config.schema import Cluster
from detoxy.errors import UserError
from detoxy.launch import submit
from detoxy.launch.cluster import submit_command
from detoxy.launch.grid_engine import GridEngineJob
from detoxy.launch.request import parse
from detoxy.recipe.jobs import launcher_for, size_jobs
from detoxy.recipe.plan import make_plan
from detoxy.recipe.request import Request
from tests.launch.clusters import KALDIS_RESOURCES
from tests.launch.support import program


class Sized:
    def __init__(self, job, launcher):
        self.job, self.launcher = job, launcher
        vars(self).update(vars(job.size))

    def words(self, **changes):
        """What follows the launcher's name."""
        return self.launcher.call(replace(self.job.submission, **changes))[1:]


@pytest.fixture
def sized(tmp_path):
    def sized(launcher, profile="paper", **options):
        request = Request("./run.sh", ROOT, SHIPPED.parent, profile, tmp_path, **options)
        plan = make_plan(request)
        made = launcher_for(launcher, request, Cluster(nj=64, ngpu=8, nodes=8))
        jobs = size_jobs(list(plan.steps.values()), made, plan.context.layout)
        return {job.step.name: Sized(job, made) for job in jobs}

    return sized


def test_a_job_takes_no_more_ranks_than_its_update_has_shares(sized):
    found = sized("utils/slurm.pl", nodes=16)
    # fairseq's published runs have 64, 128, 24 and 20 batches in an update, and the classifiers 8 clips.
    expected = {
        "train_pretrain_base": (8, 8),
        "train_pretrain_large": (16, 8),
        "train_asr_ls": (3, 8),
        "train_asr_swbd": (2, 8),
        "train_w2v": (1, 8),
        "train_fbank": (1, 0),
        "decode_asr_ls": (1, 1),
    }
    assert {name: (found[name].nodes, found[name].gpus) for name in expected} == expected
    assert parse(found["train_asr_ls"].words()).nodes == 3


@pytest.mark.parametrize(("ngpu", "nodes"), [(0, 2), (1, 1)])
def test_a_step_without_gpus_spans_nodes_only_in_a_run_without_them(sized, ngpu, nodes):
    assert sized("utils/slurm.pl", "mini", ngpu=ngpu)["train_pretrain_tiny"].nodes == nodes


def test_run_pl_has_no_gpus_of_other_nodes(sized, monkeypatch):
    monkeypatch.setattr(submit, "select_gpus", lambda: submit.UsableGpus(1))
    assert sized("utils/run.pl")["train_w2v"].nodes == 1
    with pytest.raises(UserError, match="--nodes is 2"):
        sized("utils/run.pl", nodes=2)


def test_steps_that_resume_are_submitted_again_most_often(sized):
    found = sized("utils/queue.pl", overrides="robustness.systems=[w2v]")
    names = ("train_w2v", "dump_fisher", "score_w2v", "stress_w2v", "prepare_text")
    assert [parse(found[name].words()).resubmissions for name in names] == [20, 20, 20, 20, 2]


def test_another_launcher_gets_only_kaldis_options_and_its_job_holds_the_folder(sized, tmp_path):
    program(tmp_path, "slurm.pl", "")
    job = sized(str(tmp_path / "slurm.pl"), nodes=1)["train_w2v"]
    assert parse(job.words()).options.keys() == {"num_threads", "mem", "gpu"}

    # In place of the step's script, one that tries to take the lock as the next run would.
    attempt = "import fcntl; fcntl.flock(open('.jobs.lock'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = parse(job.words(command=[sys.executable, "-c", attempt], wrapper=[])).command(1)
    result = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert "BlockingIOError" in result.stderr


def test_the_manual_gives_what_the_paper_profile_asks_of_kaldis_grid_engine(sized, tmp_path, monkeypatch):
    found = sized("utils/queue.pl", nodes=1)
    program(tmp_path, "qconf", f"echo '{KALDIS_RESOURCES}'")
    monkeypatch.setenv("PATH", str(tmp_path))

    def charged(job):
        command = submit_command(GridEngineJob, parse(job.words()))
        asked = {"smp": 1, "gpu": 0} | dict(re.findall(r"(smp|gpu|ram_free)[ =](\d+)", command))
        slots = int(asked["smp"])
        return [job.tasks, job.threads, int(asked["ram_free"]) / 1024, int(asked["gpu"]) * slots, slots]

    section = (ROOT / "docs/cluster.md").read_text().split("profile asks for\n")[1].split("\n## ")[0]
    for steps, figures in re.findall(r"^\| (`.*`) \|(.*)", section, re.MULTILINE):
        for pattern in re.findall(r"`(.*?)`", steps):
            names = fnmatch.filter(found, pattern)
            assert names, pattern
            for name in names:
                assert charged(found.pop(name)) == list(map(int, re.findall(r"\d+", figures))), name
    for name, job in found.items():
        _, threads, memory, gpus, _ = charged(job)
        assert (threads, gpus) == (1, 0) and memory <= 4, name
