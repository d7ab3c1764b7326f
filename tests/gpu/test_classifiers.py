import signal
from dataclasses import replace

import numpy as np
import pytest
import torch

from detoxy.config.schema import EndToEnd, TextModel, Training
from detoxy.evaluation.scores import read_scores
from detoxy.files import read_json
from detoxy.models.encoder import load_encoder
from detoxy.models.inference import infer
from detoxy.training.cascade import score_cascade, train_text
from detoxy.training.end_to_end import SpeechSets, score_end_to_end, train_end_to_end
from detoxy.training.sentences import TextSet
from detoxy.training.trainer import Trainer
from detoxy.workdir import Layout
from tests import toys

# Devices draw different dropout. One epoch leaves no choice of the best to rounding.
TRAINING = Training(1e-4, 0.02, batch_size=3, max_epochs=1, max_gradient_norm=1.0, dropout=0.0)


def speech(work, out, device, training=TRAINING, **toy):
    toys.wav2vec(out / "start", layers=2, **toy)
    sets = SpeechSets(Layout(work), 1, device)
    train_end_to_end(EndToEnd("start", training=training), sets, out / "start", out, seed=1)
    score_end_to_end(out / "model", sets, ["dev"], out)
    return outcome(out)


def wavlm(work, out, device):
    return speech(work, out, device, family="WavLM", style="large")


def text(work, out, device):
    toys.bert(out / "start")
    config, data = TextModel("start", "labelled", training=TRAINING), work / "data"
    train_text(config, [TextSet(data / "train", data / "dev")], out / "start", out, 1, device)
    score_cascade(out / "model", data, ["dev"], out, device)
    return outcome(out)


def outcome(out):
    """The losses in training and on dev, and the scores on dev."""
    (epoch,) = read_json(out / "history.json")["epochs"]
    return [epoch["train_loss"], epoch["dev_loss"], *read_scores(out / "dev" / "scores").values()]


@pytest.mark.parametrize("train", [speech, wavlm, text])
def test_a_classifier_learns_the_same(work, tmp_path, cpu, device, tolerance, train):
    expected = train(work, tmp_path / "cpu", cpu)
    # An untrained head scores 0.5, which must not pass for agreement.
    assert abs(np.array(expected[2:]) - 0.5).max() > 2 * tolerance
    assert train(work, tmp_path / "device", device) == pytest.approx(expected, abs=tolerance)


def test_a_stopped_run_resumes_with_the_same_dropout(work, tmp_path, monkeypatch, device, tolerance):
    training, update = replace(TRAINING, dropout=0.3), Trainer._update
    expected = speech(work, tmp_path / "whole", device, training)

    def stop_after(*arguments):
        monkeypatch.setattr(Trainer, "_update", update)
        signal.raise_signal(signal.SIGTERM)
        return update(*arguments)

    monkeypatch.setattr(Trainer, "_update", stop_after)
    with pytest.raises(SystemExit):
        speech(work, tmp_path, device, training)
    assert torch.load(tmp_path / "checkpoint.pt")["state"]["updates"] == 1
    assert speech(work, tmp_path, device, training) == pytest.approx(expected, abs=tolerance)


def test_a_frozen_encoder_has_the_same_means(work, tmp_path, cpu, device, tolerance):
    toys.wav2vec(tmp_path)

    def means(on):
        encoder = load_encoder(tmp_path, on)
        _, frames = SpeechSets(Layout(work), 0, on).features("dev", encoder)
        return infer(encoder.transformer.layer_means, frames, on, "dev")

    found, expected = means(device), means(cpu)
    assert (found - expected).norm() / expected.norm() < tolerance
