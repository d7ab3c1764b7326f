"""Stages 3 and 4. On a GPU the precision `auto` is bf16 or else fp16, and two ranks speak through NCCL."""

import os
from unittest.mock import patch

import pytest
import torch

from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import RunOptions
from tests.wav2vec.sets import brief_pretraining, curve, fine_tuning

# An update holds the whole set, so one that overflows fp16 is made again from the same clips.
WHOLE_SET = {"distributed_training": {"distributed_world_size": 8}, "common": {"log_interval": 1}}


@pytest.fixture(params=[("fp32", 1), ("auto", 1), ("auto", 2)], ids=["fp32", "auto", "two_gpus"])
def run(request, ngpu):
    precision, count = request.param
    if count > max(torch.cuda.device_count() * ngpu, 1):
        pytest.skip("there is no second GPU")
    return RunOptions(ngpu=count * ngpu, precision=precision)


def pretrained(work, out, run):
    settings = brief_pretraining(
        mix={"train": 1}, valid="dev", dataset={"fixed_validation_seed": 1}, **WHOLE_SET
    )
    # A run on the CPU hides the GPUs from the processes that this one starts later.
    with patch.dict(os.environ):
        pretrain(settings, work / "dump", out, None, run)
    return out


def tuned(work, encoder, out, run):
    settings = fine_tuning(
        train="train",
        valid="dev",
        optimization={"max_update": 3, "lr": 1e-3},
        optimizer={"adam_eps": 1e-3},
        **WHOLE_SET,
    )
    with patch.dict(os.environ):
        train_ctc(settings, work / "data", work / "dump", out, encoder / "model", run)
    return out


@pytest.fixture(scope="module")
def encoder(work):
    return pretrained(work, work / "encoder", RunOptions())


@pytest.fixture(scope="module")
def recogniser(work, encoder):
    return tuned(work, encoder, work / "recogniser", RunOptions())


def test_pretraining(work, encoder, tmp_path, run):
    """Devices draw different Gumbel noise in training, and ranks different masks."""
    pretrained(work, tmp_path, run)
    assert (tmp_path / "model" / "model.safetensors").exists()
    margins = {
        ("train", "loss"): 0.1,
        ("train", "gnorm"): 0.25,
        ("valid", "loss"): 0.1 if run.ngpu > 1 else 0.02,
    }
    for (split, name), margin in margins.items():
        assert curve(tmp_path, split, name)[2] == pytest.approx(curve(encoder, split, name)[2], rel=margin)


def test_ctc(work, encoder, recogniser, tmp_path, run):
    """Nothing in it is random. cuDNN's convolutions keep only ten bits even in fp32."""
    tuned(work, encoder, tmp_path, run)
    assert (tmp_path / "model" / "model.safetensors").exists()
    for split, name in [("train_inner", "loss"), ("train_inner", "gnorm"), ("valid", "loss")]:
        assert curve(tmp_path, split, name) == pytest.approx(curve(recogniser, split, name), rel=0.05)
