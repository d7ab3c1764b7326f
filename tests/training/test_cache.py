import numpy as np
import soundfile
import torch

from detoxy.datadir.archive import Clip
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.training.cache import FrameCache
from tests import toys


def clip(folder, seed):
    path = folder / f"{seed}.wav"
    soundfile.write(path, np.random.default_rng(seed).uniform(-0.5, 0.5, 16000), 16000)
    return Clip(str(seed), 16000, path, 0, path.stat().st_size, f"sum{seed}")


def cnn(folder, **settings):
    toys.wav2vec(folder, **settings)
    return load_encoder(folder, choose_device("fp32", 0))


def test_the_cnn_runs_once_for_a_clip(tmp_path):
    model, audio = cnn(tmp_path / "model"), clip(tmp_path, 0)
    expected = model.features(audio.read())
    FrameCache(model, tmp_path / "cache", 1)(audio)
    audio.archive.unlink()
    assert torch.equal(FrameCache(model, tmp_path / "cache", 1)(audio), expected)


def test_other_weights_or_preprocessing_have_their_own_entries(tmp_path):
    audio = clip(tmp_path, 0)
    for name, settings in enumerate([{}, {"style": "large"}, {"style": "large", "normalise": False}]):
        model = cnn(tmp_path / str(name), **settings)
        assert torch.equal(FrameCache(model, tmp_path / "cache", 1)(audio), model.features(audio.read()))


def test_past_the_cap_frames_are_computed_and_not_kept(tmp_path):
    model = cnn(tmp_path / "model")
    # An entry is 49 frames of 16 floats and a short header, so two fit.
    jobs = [FrameCache(model, tmp_path / "cache", 7000e-9) for _ in range(2)]
    for seed in range(6):
        audio = clip(tmp_path, seed)
        assert torch.equal(jobs[seed % 2](audio), model.features(audio.read()))
    assert len(list((tmp_path / "cache").glob("*/*"))) == 2


def test_a_damaged_entry_is_computed_again(tmp_path):
    cache, audio = FrameCache(cnn(tmp_path / "model"), tmp_path / "cache", 1), clip(tmp_path, 0)
    expected = cache(audio)
    (entry,) = (tmp_path / "cache").glob("*/*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert torch.equal(cache(audio), expected)
