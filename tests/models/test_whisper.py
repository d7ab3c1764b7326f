"""The multilingual whisper-tiny against transformers, and the shortcuts on whisper-base.en."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.decode import read
from detoxy.audio.source import Source
from detoxy.errors import UserError
from detoxy.models import whisper_network
from detoxy.models.asr import load_recogniser
from detoxy.models.device import Device
from detoxy.models.hub import link_model, locate
from tests.audio.sounds import noise

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    link_model("openai/whisper-tiny", out := tmp_path_factory.mktemp("whisper") / "model")
    return out


@pytest.fixture(scope="module")
def clips(shared_data):
    return [read(Source(str(shared_data / f"speech/LJSpeech-1.1/wavs/LJ001-000{n}.wav"))) for n in (2, 4, 8)]


@pytest.fixture(scope="module")
def exact(folder):
    return load_recogniser(folder, Device(CPU, torch.float32))


@pytest.fixture(scope="module")
def quick():
    return load_recogniser(locate("openai/whisper-base.en"), Device(CPU, torch.float32, int8=True))


@pytest.mark.parametrize("bins", [80, 128])
def test_features_are_those_of_transformers(bins):
    clip = noise(1.3)
    expected = transformers.WhisperFeatureExtractor(bins)(clip, sampling_rate=16000).input_features[0]
    assert np.allclose(
        whisper_network.log_mel(clip, 1500, whisper_network.mel_filters(bins)), expected, atol=1e-3
    )


@given(st.integers(1, 1372))
def test_stand_ins_count_for_the_whole_window(kept):
    positions, counts = whisper_network.abridged(kept, 1500)
    assert positions[:kept].tolist() == list(range(kept))
    assert (counts[:kept] == 1).all() and (positions.diff() > 0).all() and positions[-1] < 1500
    assert (counts.sum(), len(counts)) == (1500, kept + 64)


def test_fp32_gives_the_words_of_transformers(folder, exact, clips):
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    features = processor(clips[:2], sampling_rate=16000, return_tensors="pt").input_features
    expected = processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)
    assert exact.read(clips[:2]) == [words.strip() for words in expected]


def test_the_abridged_window_is_heard_as_the_whole_one_is(quick, clips, monkeypatch):
    def keys():
        return quick.network.listen(clips[1])[-1][0]

    abridged, speech = keys(), len(clips[1]) // 320
    monkeypatch.setattr(quick.network, "abridge", False)
    whole = keys()
    assert abridged.shape[2] < speech + 100 and whole.shape[2] == 1500
    assert (abridged[:, :, :speech] - whole[:, :, :speech]).norm() / whole[:, :, :speech].norm() < 0.15


def test_another_model_hears_the_whole_window(folder):
    assert not load_recogniser(folder, Device(CPU, torch.float32, int8=True)).network.abridge


def test_a_clips_words_do_not_depend_on_its_batch(quick, clips):
    assert quick.read(clips) == [quick.read([clip])[0] for clip in clips]


def test_a_long_recording_is_transcribed_and_its_silence_is_not(quick, clips):
    silence = np.zeros(20 * 16000, "float32")
    words = quick.transcribe([silence, clips[0], silence, clips[2], silence])
    assert words == "in being comparatively modern has never been surpassed"
    assert quick.transcribe([silence]) == ""


def test_a_word_cannot_be_masked_with_stars(quick):
    for masked in (" f***ing", " sh*t", " f**k", " ****"):
        assert quick.penalty[quick.tokenizer.encode(masked, add_special_tokens=False).ids].isinf().any()
    assert not quick.penalty[quick.tokenizer.encode(" fucking shit", add_special_tokens=False).ids].any()


def test_a_folder_with_no_tokeniser_gets_a_message(folder, tmp_path):
    (tmp_path / "config.json").symlink_to(folder / "config.json")
    with pytest.raises(UserError, match=r"tokenizer\.json cannot be read"):
        load_recogniser(tmp_path, Device(CPU, torch.float32))
