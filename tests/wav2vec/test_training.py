import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from fairseq.trainer import Trainer
from transformers import Wav2Vec2Processor

from detoxy.config.typed import plain
from detoxy.errors import UserError
from detoxy.files import read_json
from detoxy.wav2vec import pretrain as pretraining_module
from detoxy.wav2vec import resumable, trainer
from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import RunOptions
from tests.disks import files_of_at_most
from tests.wav2vec.sets import (
    brief_pretraining,
    curve,
    fine_tuning,
    last,
    make_noise_set,
    pretraining,
    weights,
)

ROOT = Path(__file__).parents[2]


def same(first, second):
    first, second = weights(first), weights(second)
    return all(np.array_equal(first[name], second[name]) for name in first)


def updates(out):
    return torch.load(last(out))["optimizer_history"][-1]["num_updates"]


def interrupt(monkeypatch, at):
    step = resumable.ResumableTrainer.train_step

    def step_or_stop(self, samples):
        if self.get_num_updates() == at:
            monkeypatch.undo()
            raise KeyboardInterrupt
        return step(self, samples)

    monkeypatch.setattr(resumable.ResumableTrainer, "train_step", step_or_stop)


@pytest.mark.slow
def test_a_script_that_is_stopped_and_then_killed_resumes_to_the_same_weights(work, out, tmp_path):
    """With random crops, masks and dropout, and a worker that loads the batches."""
    settings = brief_pretraining(
        20,
        checkpoint={"save_interval_updates": 3},
        dataset={"max_tokens": 40000, "num_workers": 1, "data_buffer_size": 4},
        task={"max_sample_size": 16000},
        model={"dropout": 0.1},
    )
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump(plain(settings)))
    command = [
        sys.executable,
        "local/pretrain.py",
        tmp_path / "settings.yaml",
        work / "dump",
        out,
        "--seed",
        "7",
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": str(torch.get_num_threads())}

    def signal_all(number, at):
        how = {"env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(command, cwd=ROOT, **how) as job:
            for line in job.stderr:
                if at(line):
                    break
            os.killpg(job.pid, number)
            return job.stderr.read(), job.wait()

    last_words, status = signal_all(signal.SIGTERM, lambda line: '"valid_num_updates": "3"' in line)
    assert status == os.EX_TEMPFAIL, last_words
    assert f"saved after update {updates(out)}\n" in last_words
    checks = iter([False, True])
    signal_all(signal.SIGKILL, lambda line: "valid_num_updates" in line and next(checks))
    assert not (out / "model").exists()
    reached = updates(out)
    pretrain(settings, work / "dump", out, None, RunOptions(seed=7))
    assert 6 <= reached < updates(out) == 20
    for seed in (7, 8):
        pretrain(settings, work / "dump", out / str(seed), None, RunOptions(seed=seed))
    assert same(out, out / "7")
    assert not same(out, out / "8")


def test_checkpoints_are_saved_by_the_clock_and_a_finished_run_stays_so(work, out, monkeypatch):
    monkeypatch.setattr(resumable, "SECONDS_BETWEEN_SAVES", 0)
    interrupt(monkeypatch, at=3)
    with pytest.raises(KeyboardInterrupt):
        pretrain(brief_pretraining(4), work / "dump", out, None, RunOptions())
    assert updates(out) == 3
    for _ in range(2):
        pretrain(brief_pretraining(4), work / "dump", out, None, RunOptions())
        assert updates(out) == 4


def test_updates_that_are_cut_between_clips_resume_in_mid_epoch(work, out, monkeypatch):
    settings = brief_pretraining(
        6,
        mix={"noise": 4},
        distributed_training={"distributed_world_size": 4},
        task={"max_sample_size": 8000},
        dataset={"max_tokens": 20000},
    )
    pretrain(settings, work / "dump", whole := out / "whole", None, RunOptions())
    monkeypatch.setattr(resumable, "SECONDS_BETWEEN_SAVES", 0)
    interrupt(monkeypatch, at=2)
    with pytest.raises(KeyboardInterrupt):
        pretrain(settings, work / "dump", out, None, RunOptions())
    place = torch.load(last(out))["extra_state"]["train_iterator"]
    assert place["iterations_in_epoch"] > 0
    pretrain(settings, work / "dump", out, None, RunOptions())
    assert same(out, whole)


def test_a_checkpoint_with_its_place_in_fairseqs_own_batches_resumes(work, out, monkeypatch, caplog):
    """Release 0.1.0 wrote those. The place is past the end of the epoch as it is now cut."""
    monkeypatch.setattr(resumable, "SECONDS_BETWEEN_SAVES", 0)
    interrupt(monkeypatch, at=1)
    with pytest.raises(KeyboardInterrupt):
        pretrain(brief_pretraining(3), work / "dump", out, None, RunOptions())
    saved = torch.load(path := last(out))
    state = saved["extra_state"]
    del state["collapsed_updates"]
    state["ranks"], state["train_iterator"]["iterations_in_epoch"] = state.pop("assigned_ranks"), 64
    torch.save(saved, path)
    with caplog.at_level("INFO", "detoxy"):
        pretrain(brief_pretraining(3), work / "dump", out, None, RunOptions())
    assert "Resuming at update 1" in caplog.text
    assert updates(out) == 3


def test_clips_that_overflow_fp16_are_not_passed_over_in_silence(work, out, monkeypatch, caplog):
    # fairseq answers an overflow with no metrics, and only on a GPU.
    monkeypatch.setattr(Trainer, "train_step", lambda *_: monkeypatch.undo())
    with caplog.at_level("INFO", "detoxy"):
        pretrain(brief_pretraining(), work / "dump", out, None, RunOptions())
    assert caplog.text.count("overflowed fp16") == 1
    assert updates(out) == 2


def test_patience_survives_resuming(work, out, encoder, monkeypatch):
    """Nothing is learnt at this rate, so the first validation is the best and the fourth is the last."""
    settings = fine_tuning(
        optimization={"max_update": 30, "lr": 1e-20},
        checkpoint={"patience": 3, "save_interval_updates": 1},
        dataset={"validate_interval_updates": 1},
    )
    arguments = (settings, work / "data", work / "dump", out, encoder, RunOptions())
    interrupt(monkeypatch, at=3)
    with pytest.raises(KeyboardInterrupt):
        train_ctc(*arguments)
    for _ in range(2):
        train_ctc(*arguments)
        assert updates(out) == 4


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    path = tmp_path / "checkpoint_last.pt"
    resumable.save({"old": 1}, str(path))
    with pytest.raises(UserError, match=r"cannot write .* the last one is kept"), files_of_at_most(100_000):
        resumable.save({"new": torch.zeros(100_000)}, str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert torch.load(path) == {"old": 1}


def test_a_run_without_a_checkpoint_fails(work, out):
    with pytest.raises(UserError, match="without writing"):
        pretrain(brief_pretraining(optimization={"stop_min_lr": 1}), work / "dump", out, None, RunOptions())
    assert not (out / "model").exists()


def test_pretraining_goes_on_from_the_shape_and_weights_of_a_model(work, out, encoder):
    settings = pretraining("base", optimization={"max_update": 1, "lr": 1e-12}, dataset={"num_workers": 0})
    pretrain(settings, work / "dump", out, encoder, RunOptions(seed=5))
    for name, tensor in weights(encoder.parent).items():
        np.testing.assert_allclose(weights(out)[name], tensor, atol=1e-6)
    assert read_json(out / "model" / "preprocessor_config.json")["do_normalize"]


def test_clips_that_ctc_cannot_use_are_listed(work, out, encoder):
    # 1,360 samples are four frames: room for "abc|", but not for "aab|" with its blank.
    clips = {
        "fits": (1360, "ABC."),
        "good": (16000, "a cab"),
        "long": (160001, "a"),
        "mute": (16000, "[noise] ..."),
        "short": (399, "a"),
        "tight": (1360, "aab"),
        "untold": (16000, None),
    }
    make_noise_set(work, "mixed", clips)
    settings = fine_tuning(
        train="mixed", valid="noise", optimization={"max_update": 2}, model={"apply_mask": True}
    )
    train_ctc(settings, work / "data", work / "dump", out, encoder, RunOptions())
    assert (out / "left_out.tsv").read_text().splitlines()[1:] == [
        "mixed\tlong\ttoo long",
        "mixed\tmute\tno words",
        "mixed\tshort\ttoo short",
        "mixed\ttight\tmore labels than frames",
        "mixed\tuntold\tno transcript",
    ]
    assert (out / "manifests" / "train.units").read_text() == "a b c |\na | c a b |\n"
    assert np.isfinite(curve(out, "train", "loss")[2])


def test_ctc_targets_keep_their_script_and_get_no_english_numbers(work, out, encoder):
    make_noise_set(work, "hindi", {"a": (16000, "चुप कर 3")})
    settings = fine_tuning(train="hindi", valid="hindi", optimization={"max_update": 2})
    train_ctc(settings, work / "data", work / "dump", out, encoder, RunOptions(), "hi")
    assert (out / "manifests" / "train.units").read_text().replace(" ", "") == "चुप|कर|3|\n"


def test_sentencepiece_units_in_bf16(work, out, encoder):
    settings = fine_tuning(units="sentencepiece", optimization={"max_update": 2})
    arguments = (settings, work / "data", work / "dump", out, encoder)
    train_ctc(*arguments, RunOptions(precision="bf16"))
    vocabulary = Wav2Vec2Processor.from_pretrained(out / "model").tokenizer.get_vocab()
    assert len(vocabulary) == len(weights(out)["lm_head.bias"])
    assert "▁cab" in vocabulary
    assert "|" not in vocabulary
    # The weights are kept in fp32, so the precision may change.
    train_ctc(
        fine_tuning(units="sentencepiece", optimization={"max_update": 3}), *arguments[1:], RunOptions()
    )
    assert updates(out) == 3


def test_fairseqs_own_model_runs_what_ours_does_not_implement(work, out, caplog):
    settings = brief_pretraining(model={"cross_sample_negatives": 2})
    with caplog.at_level("INFO", "detoxy"):
        pretrain(settings, work / "dump", out, None, RunOptions(precision="bf16"))
    assert "own model, which is slower, since fairseq.model.cross_sample_negatives is 2" in caplog.text
    with pytest.raises(UserError, match="same --precision"):
        pretrain(settings, work / "dump", out, None, RunOptions())


@pytest.mark.parametrize("saved_in", ["fp32", "bf16", "fp16"])
def test_a_run_of_fairseqs_own_parts_goes_on_as_it_would_have(work, out, monkeypatch, saved_in):
    """Release 0.1.0 trained with those, and in fp16 kept Adam's moments as one vector."""
    run = RunOptions(precision="bf16" if saved_in == "bf16" else "fp32")
    steady = {"lr_scheduler": {"_name": "fixed", "warmup_updates": 0}, "model": {"feature_grad_mult": 1.0}}
    with monkeypatch.context() as patches:
        patches.setattr(trainer, "choose_parts", lambda *_: None)
        pretrain(brief_pretraining(1, **steady), work / "dump", out, None, run)
        saved = torch.load(last(out))
        pretrain(brief_pretraining(2, **steady), work / "dump", out, None, run)
    expected, adam = torch.load(last(out))["last_optimizer_state"]["state"], saved["last_optimizer_state"]
    if saved_in == "fp16":
        saved["optimizer_history"][-1]["optimizer_name"], adam["loss_scale"] = "FP16Optimizer", 128.0
        states = [adam["state"][index] for index in adam["param_groups"][0]["params"]]
        flat = {key: torch.cat([each[key].flatten() for each in states]) for key in ("exp_avg", "exp_avg_sq")}
        adam["state"], adam["param_groups"][0]["params"] = {0: flat | {"step": 1}}, [0]
    torch.save(saved, last(out))
    pretrain(brief_pretraining(2, **steady), work / "dump", out, None, run)
    found = torch.load(last(out))["last_optimizer_state"]["state"]
    assert {each["step"] for each in found.values()} == {2}
    if saved_in != "bf16":
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_only_the_gpus_that_were_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    trainer.claim_gpus(0)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
    with pytest.raises(UserError, match="--ngpu is 99"):
        trainer.claim_gpus(99)


@pytest.mark.slow
def test_two_processes_share_an_update_and_one_can_take_over(work, out, monkeypatch):
    """The path of two GPUs, with gloo on the CPU in their place."""

    def on_cpu(config, *arguments, **options):
        config.common.cpu, config.distributed_training.distributed_backend = True, "gloo"
        trainer.train(config, *arguments, **options)

    def settings(count):
        batches = {"dataset": {"max_tokens": 16000}}
        return brief_pretraining(count, **batches)

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(pretraining_module, "claim_gpus", lambda count: None)
    monkeypatch.setattr(pretraining_module, "train", on_cpu)
    pretrain(settings(2), work / "dump", out, None, RunOptions(ngpu=2, precision="fp32"))
    assert yaml.safe_load((out / "fairseq.yaml").read_text())["optimization"]["update_freq"] == [1]
    assert curve(out, "train", "bsz") == {2: 2}
    pretrain(settings(3), work / "dump", out, None, RunOptions())
    assert curve(out, "train", "bsz") == {2: 2, 3: 2}
