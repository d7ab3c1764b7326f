"""Signals, warnings and a full disk."""

import os
import signal
from dataclasses import replace

import pytest
import torch

from detoxy.errors import UserError
from detoxy.launch.protocol import WARNING_FILE
from detoxy.models.classifier import VectorClassifier
from detoxy.training.cache import FrameCache
from detoxy.training.saving import INTERVAL_VARIABLE
from detoxy.training.trainer import Trainer
from tests.disks import files_of_at_most
from tests.training.test_cache import clip, cnn
from tests.training.test_trainer import CONFIG, FP32, Killed, clouds, history, killed_after

BRIEF = replace(CONFIG, max_epochs=3)


def fit(out, train):
    trainer = Trainer(VectorClassifier(16), BRIEF, FP32, out, 1)
    trainer.fit(train, clouds(1))
    return trainer


def during_update(number, event):
    data, loads = clouds(0), iter(range(10**6))

    def load(index):
        if next(loads) == (number - 1) * BRIEF.batch_size:
            event()
        return data.examples.load(index)

    return replace(data, examples=replace(data.examples, load=load))


def saved_updates(out):
    return torch.load(out / "checkpoint.pt", weights_only=True)["state"]["updates"]


def test_term_saves_after_the_update_and_asks_to_be_run_again(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as ending:
        fit(tmp_path, during_update(5, lambda: signal.raise_signal(signal.SIGTERM)))
    assert (ending.value.code, saved_updates(tmp_path)) == (os.EX_TEMPFAIL, 5)
    assert signal.getsignal(signal.SIGTERM) == before
    resumed, whole = fit(tmp_path, killed_after(clouds(0), 32)), fit(tmp_path / "whole", clouds(0))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())


@pytest.mark.parametrize("how", ["signal", "file"])
def test_a_warning_saves_once_and_training_goes_on(tmp_path, monkeypatch, how):
    monkeypatch.setenv(WARNING_FILE, str(tmp_path / "warning"))
    monkeypatch.setenv(INTERVAL_VARIABLE, "inf")
    warn = {"signal": lambda: signal.raise_signal(signal.SIGUSR1), "file": (tmp_path / "warning").touch}[how]
    fit(tmp_path, during_update(4, warn))
    assert (saved_updates(tmp_path), len(history(tmp_path)["epochs"])) == (4, 3)


def test_a_full_disk_is_one_line_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv(INTERVAL_VARIABLE, "0")
    with pytest.raises(Killed):
        fit(tmp_path, killed_after(clouds(0), 16))
    message = r"cannot write .*checkpoint\.pt: File too large; the last one is kept"
    with pytest.raises(UserError, match=message), files_of_at_most(1000):
        fit(tmp_path, clouds(0))
    assert saved_updates(tmp_path) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint.pt", "tensorboard"]

    trainer = fit(tmp_path, clouds(0))
    with pytest.raises(UserError, match=r"cannot write .*model: File too large$"), files_of_at_most(100):
        trainer.save_model()
    assert saved_updates(tmp_path) == 9
    assert not (tmp_path / "model").exists()


def test_the_cache_gives_up_on_a_full_disk_and_leaves_nothing(tmp_path):
    model, audio = cnn(tmp_path / "model"), clip(tmp_path, 0)
    with files_of_at_most(1000):
        frames = FrameCache(model, tmp_path / "cache", 1)(audio)
    torch.testing.assert_close(frames, model.features(audio.read()))
    assert not list((tmp_path / "cache").glob("*/*"))
