"""Exports with random weights, and real speech for them to hear."""

from functools import cache

import pytest
import transformers

from detoxy.audio.decode import read
from detoxy.audio.source import Source
from detoxy.detection.calibration import Calibration
from detoxy.detection.exported import Export
from detoxy.models import language
from tests import toys

SLOPE, OFFSET, THRESHOLD = 2.0, -0.5, 0.3


_load_once = cache(language.Decoder)


@pytest.fixture(scope="module", autouse=True)
def one_language_model():
    """For a module with many detectors, each of which would load the model that names the language."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(language, "Decoder", _load_once)
        yield


def _finish(folder, kind):
    Export(
        folder, f"toy_{kind}", kind, Calibration(SLOPE, OFFSET), THRESHOLD, ["The model is a toy."]
    ).write()


def cascade(folder):
    """Returns the text model."""
    toys.wav2vec(folder / "asr")
    model = toys.bert(folder / "text", transformers.BertForSequenceClassification)
    _finish(folder, "cascade")
    return model


def end_to_end(folder):
    """Returns the model. Its `projector` is the trained layer."""
    encoder = toys.wav2vec(folder, classifier_proj_size=2)
    model = transformers.Wav2Vec2ForSequenceClassification(encoder.config).eval()
    model.wav2vec2 = encoder.wav2vec2
    model.save_pretrained(folder)
    _finish(folder, "end_to_end")
    return model


def clip(shared_data, number):
    """LJ001-0002 is "in being comparatively modern" (1.9 s), and 0008 "has never been surpassed" (1.8 s)."""
    return read(Source(str(shared_data / f"speech/LJSpeech-1.1/wavs/LJ001-{number:04d}.wav")))
