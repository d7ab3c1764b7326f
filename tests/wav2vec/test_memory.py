"""Running out of memory, with a hook on the model in place of a full GPU."""

from functools import partial

import numpy as np
import pytest
import torch

from detoxy.errors import UserError
from detoxy.training import ranks
from detoxy.wav2vec import ctc, pretrain, trainer
from detoxy.wav2vec.settings import RunOptions
from tests.wav2vec.sets import brief_pretraining, curve, fine_tuning, weights


def fail(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def cramped(start, most, training, model, task):
    """The last rank has room for `most` clips. In training it fails late, with some gradients made."""
    start(model, task)
    projection = next(each for name, each in model.named_modules() if name.endswith("post_extract_proj"))
    batches = []
    model.register_forward_pre_hook(lambda *given: batches.append(given[2]["source"]), with_kwargs=True)

    def check(module, inputs, frames):
        if len(batches[-1]) > most and module.training == training and ranks.rank() == ranks.count() - 1:
            frames.register_hook(fail) if training else fail()

    projection.register_forward_hook(check)


def leave_room(monkeypatch, module, most, training=True, processes=0):
    def train(config, encoder, out, start, keep_best, run):
        begin = partial(cramped, start, most, training)
        trainer.train(config, encoder, out, begin, keep_best, RunOptions(ngpu=processes))

    monkeypatch.setattr(module, "train", train)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.fixture
def cramp(monkeypatch):
    return partial(leave_room, monkeypatch)


def tune(work, encoder, out):
    """An update is four batches of two clips. Nothing in it is random."""
    settings = fine_tuning(
        valid="noise",
        dataset={"max_tokens": 77000, "max_tokens_valid": 160000},
        optimization={"max_update": 3, "update_freq": 4},
        optimizer={"adam_eps": 1e-3},
    )
    ctc.train_ctc(settings, work / "data", work / "dump", out, encoder, RunOptions())
    return out


@pytest.fixture(scope="module")
def roomy(work, encoder):
    with pytest.MonkeyPatch.context() as monkeypatch:
        leave_room(monkeypatch, ctc, most=100)
        return tune(work, encoder, work / "exp" / "roomy")


@pytest.mark.parametrize(
    ("training", "processes"), [(True, 0), (False, 0), pytest.param(True, 2, marks=pytest.mark.slow)]
)
def test_split_batches_give_the_same_model(
    work, encoder, roomy, cramp, out, capfd, caplog, training, processes
):
    cramp(ctc, 1, training, processes)
    tune(work, encoder, out)
    assert "with 1 at a time, and none is skipped" in caplog.text + capfd.readouterr().err
    for name, expected in weights(roomy).items():
        np.testing.assert_allclose(weights(out)[name], expected, atol=1e-5)
    for split, name in [
        ("train", "bsz"),
        ("train", "gnorm"),
        ("train", "wpb"),
        ("valid", "loss"),
        ("valid", "uer"),
    ]:
        assert curve(out, split, name) == pytest.approx(curve(roomy, split, name), rel=1e-3)


def test_perplexities_are_averaged_over_a_split_batch(work, encoder, cramp, out):
    cramp(pretrain, 1, training=False)
    pretrain.pretrain(brief_pretraining(valid="noise"), work / "dump", out, None, RunOptions())
    assert curve(out, "valid", "bsz") == {2: 2}
    assert curve(out, "valid", "temp")[2] == pytest.approx(2 * 0.99, abs=0.03)


@pytest.mark.parametrize("training", [True, False])
def test_a_clip_that_does_not_fit_alone_stops_the_run(work, cramp, out, training):
    cramp(pretrain, 0, training)
    with pytest.raises(UserError, match=r"a single example of \d+ samples; .* fairseq.task.max_sample_size"):
        pretrain.pretrain(brief_pretraining(), work / "dump", out, None, RunOptions())
    assert not list(out.rglob("*.pt"))
