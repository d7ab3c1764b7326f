"""The tiny configs on real speech."""

import jiwer
import pytest
import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from detoxy.text.normalise import normalise
from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import RunOptions
from tests.wav2vec.sets import curve, fine_tuning, make_set, pretraining

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clips(shared_data):
    """LibriSpeech, shortest first."""
    found = []
    for listing in (shared_data / "speech" / "LibriSpeech").rglob("*.trans.txt"):
        for key, text in (line.split(maxsplit=1) for line in listing.read_text().splitlines()):
            if (path := listing.with_name(f"{key}.flac")).exists():
                found.append((soundfile.info(path).frames, key, (path, text)))
    return [(key, clip) for _, key, clip in sorted(found)]


@pytest.fixture(scope="module")
def pretrained(clips, work):
    make_set(work, "short", dict(clips[:20]))
    make_set(work, "long", dict(clips[20:]), flac=True)
    settings = pretraining(mix={"long": 1}, valid="short", optimization={"max_update": 120})
    pretrain(settings, work / "dump", work / "exp" / "real", None, RunOptions())
    return work / "exp" / "real"


def test_contrastive_accuracy_rises_above_chance(pretrained):
    chance = 1 / (1 + pretraining().fairseq["model"]["num_negatives"])
    first, *_, last = curve(pretrained, "train", "accuracy").values()
    assert last > first + chance
    assert curve(pretrained, "valid", "accuracy")[120] > 2.5 * chance


def test_ctc_learns_twenty_clips_by_heart(clips, work, pretrained):
    out = work / "exp" / "by_heart"
    settings = fine_tuning(train="short", valid="short", optimization={"max_update": 400})
    train_ctc(settings, work / "data", work / "dump", out, pretrained / "model", RunOptions())
    model, processor = (kind.from_pretrained(out / "model") for kind in (Wav2Vec2ForCTC, Wav2Vec2Processor))
    said, heard = [], []
    for _, (path, text) in clips[:20]:
        inputs = processor(audio=soundfile.read(path)[0], sampling_rate=16000, return_tensors="pt")
        with torch.no_grad():
            heard += processor.batch_decode(model(**inputs).logits.argmax(-1))
        said.append(normalise(text))
    assert jiwer.wer(said, heard) <= 0.05
