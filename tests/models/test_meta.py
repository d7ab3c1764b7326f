"""Forward and backward passes off the CPU, which fail if any tensor was left on it."""

import numpy as np
import pytest
import torch
import transformers

from detoxy.config.schema import Training
from detoxy.detection.exported import SpeechScorer, read_export
from detoxy.models.classifier import VectorClassifier
from detoxy.models.ctc import Recogniser
from detoxy.models.encoder import load_encoder
from detoxy.models.examples import Examples
from detoxy.models.inference import infer
from detoxy.models.layers import relative, transformer
from detoxy.models.text import TextClassifier, load_text_classifier
from detoxy.models.text_scorer import TextScorer
from detoxy.training.means import absorb
from detoxy.training.trainer import Labelled, Trainer
from tests import toys
from tests.audio.sounds import noise
from tests.detection import support
from tests.models.encoders import tuned
from tests.models.meta import META, LikeGpu

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")
TEXTS = ["you are an idiot", "my friend"]


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    """`meta` has no fused optimiser."""
    plain = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", lambda groups, fused: plain(groups))


def without_gradient(model, examples, out):
    """Train for an epoch, and name the weights that the backward pass did not reach."""
    config = Training(max_epochs=1, max_gradient_norm=1.0, balance_classes=True)
    trainer = Trainer(model, config, META, out, seed=1)
    labelled = Labelled(examples, torch.tensor([[0.0], [1.0]]), torch.tensor([0.5, 1.5]))
    with LikeGpu():
        trainer.fit(labelled, labelled)
    assert all(weight.is_meta for weight in model.parameters())
    return [name for name, weight in model.named_parameters() if weight not in trainer.optimiser.state]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: there @ here,
        lambda there, here: torch.nn.functional.linear(there, here),
        lambda there, here: torch.nn.functional.embedding(here.long(), there),
        lambda there, here: here[there.long()],
        lambda there, here: torch.cat([there, here]),
    ],
)
def test_a_tensor_left_on_the_cpu_is_caught(mistake):
    with LikeGpu(), pytest.raises(RuntimeError, match="both the CPU and the device"):
        mistake(torch.ones(2, 2, device="meta"), torch.ones(2, 2))


@pytest.mark.parametrize(
    ("family", "style", "recompute"),
    [("Wav2Vec2", "base", False), ("Hubert", "large", True), ("WavLM", "base", True)],
)
def test_a_classifier_of_speech_is_trained(tmp_path, monkeypatch, family, style, recompute):
    if recompute:
        monkeypatch.setattr(transformer, "FRAMES_IN_MEMORY", 20)
        monkeypatch.setattr(relative, "_QUERIES_AT_ONCE", 20)
    toys.wav2vec(tmp_path, style, family=family, layers=1)
    with LikeGpu():
        encoder = load_encoder(tmp_path, META, dropout=0.1)
        fresh = encoder.cnn(noise(0.5))
    # Frames that were cached come from the CPU.
    frames = [fresh, torch.zeros(7, fresh.shape[1])]
    examples = Examples([len(each) for each in frames], frames.__getitem__)
    assert without_gradient(tuned(encoder), examples, tmp_path) == []
    with LikeGpu():
        assert infer(encoder.transformer.layer_means, examples, META, "means").shape == (2, 2, 32)


def test_a_classifier_of_vectors_is_trained(tmp_path):
    model = VectorClassifier(4)
    assert without_gradient(model, Examples.held(list(torch.ones(2, 4))), tmp_path) == []
    with LikeGpu():
        absorb(model.head, torch.zeros(4), torch.ones(4))


@pytest.mark.parametrize("make", [toys.bert, toys.roberta])
def test_a_classifier_of_text_is_trained(tmp_path, make):
    make(tmp_path)
    model = TextClassifier(tmp_path, dropout=0.1)
    examples = Examples.held([windows[0] for windows in model.tokenise(TEXTS)], padded=True)
    assert all(".pooler." in name for name in without_gradient(model, examples, tmp_path))


def test_a_published_classifier_scores(tmp_path):
    toys.bert(tmp_path, transformers.BertForSequenceClassification)
    model = TextScorer(load_text_classifier(tmp_path), META)
    with LikeGpu():
        assert len(model(TEXTS)) == 2


def test_ctc_decodes(tmp_path):
    toys.wav2vec(tmp_path, layers=1)
    with LikeGpu():
        logits = Recogniser(tmp_path, META).logits(noise(1))
    assert (logits.device.type, logits.shape) == ("meta", (49, len(toys.LETTERS)))


def test_an_export_scores(tmp_path):
    support.end_to_end(tmp_path)
    scorer = SpeechScorer(read_export(tmp_path), META)
    with LikeGpu():
        assert np.isfinite(scorer.probabilities(noise(1))).all()
