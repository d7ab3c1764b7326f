"""Parakeet's and Whisper's encoders on their fast path, against transformers."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from detoxy.config.schema import EndToEnd
from detoxy.errors import UserError
from detoxy.models import frozen_layers
from detoxy.models.design import design_of
from detoxy.models.device import choose_device
from detoxy.models.encoder import FrozenEncoder, load_encoder
from detoxy.models.frozen_layers import FrozenModel
from detoxy.models.register import build_architecture, load_architecture, starting_encoder
from tests import toys
from tests.gpu.inputs import babble
from tests.models import encoders

FP32, AUTO = choose_device("fp32", 0), choose_device("auto", 0)
CLIPS = [babble(1.3), babble(0.57, 1), np.zeros(0, np.float32)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    encoders.parakeet(root / "parakeet", noise=0.1)
    encoders.parakeet(root / "unbiased", 0.1, attention_bias=False, convolution_bias=False, scale_input=False)
    encoders.whisper(root / "whisper")
    return root


@pytest.mark.parametrize("name", ["parakeet", "unbiased", "whisper"])
def test_each_layer_of_one_pass_is_that_of_transformers_cut_off_there(folders, name):
    found = FrozenModel(folders / name, FP32, [1, 3]).network(CLIPS, [1, 3])
    for layer in (1, 3):
        stock = FrozenEncoder(load_encoder(folders / name, FP32, layer))
        for clip, layers in zip(CLIPS[:2], found, strict=False):
            torch.testing.assert_close(layers[layer], stock.features(clip), atol=5e-4, rtol=0)
        assert len(found[2][layer]) > 0
        assert found[2][layer].isfinite().all()


@pytest.mark.skipif(not AUTO.int8, reason="this processor has no int8 path")
def test_int8_stays_near_fp32_and_no_bit_depends_on_the_batch(tmp_path, monkeypatch):
    monkeypatch.setenv("DETOXY_CACHE", str(tmp_path / "cache"))
    encoders.parakeet(tmp_path / "wide", 0.1, hidden_size=256, num_hidden_layers=2, initializer_range=0.03)
    quick, exact = (FrozenModel(tmp_path / "wide", device) for device in (AUTO, FP32))
    together = quick(CLIPS)
    assert all(torch.equal(quick([clip])[0][2], each[2]) for clip, each in zip(CLIPS, together, strict=True))
    rough, expected = together[0][2].float(), exact(CLIPS[:1])[0][2].float()
    assert 1e-3 < (rough - expected).norm() / expected.norm() < 0.05
    assert quick.fingerprints[2] != exact.fingerprints[2]


@pytest.mark.parametrize("name", ["parakeet", "whisper"])
def test_a_copy_has_nothing_above_its_layer_and_the_same_frames_under_the_same_name(folders, name, tmp_path):
    (model := FrozenModel(folders / name, FP32, [2])).copy(tmp_path / "cut")
    kept = " ".join(load_file(tmp_path / "cut" / "model.safetensors"))
    assert "encoder.layers.1." in kept
    assert not any(each in kept for each in ("encoder.layers.2.", "decoder", "ctc_head"))
    cut = FrozenModel(tmp_path / "cut", FP32, [2])
    assert torch.equal(cut(CLIPS[:1])[0][2], model(CLIPS[:1])[0][2])
    every = FrozenModel(folders / name, FP32, [1, 2, 3]).fingerprints
    assert cut.fingerprints == {2: every[2]}
    assert len(set(every.values())) == 3


def test_a_long_clip_is_its_windows_joined(folders, monkeypatch):
    monkeypatch.setattr(frozen_layers, "WINDOW_SECONDS", 1)
    model = FrozenModel(folders / "parakeet", FP32, [1])
    whole, short = model(CLIPS[:2])
    *halves, alone = model([*np.array_split(CLIPS[0], 2), CLIPS[1]])
    torch.testing.assert_close(whole[1], torch.cat([each[1] for each in halves]), atol=4e-3, rtol=0)
    torch.testing.assert_close(short[1], alone[1], atol=4e-3, rtol=0)


def build(folders, **keys):
    config = EndToEnd("parakeet", frozen=True, architecture="framewise", pooling="logsumexp", **keys)
    encoder = starting_encoder(config, folders / "parakeet", FP32, folders)
    return build_architecture(design_of(config), encoder)


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_model_finds_its_encoder_after_its_work_folder_has_moved(folders, tmp_path, is_inside):
    work = tmp_path / "work"
    weights = shutil.copytree(folders / "parakeet", (work if is_inside else tmp_path) / "parakeet")
    (work / "exp").mkdir(parents=True)
    config = EndToEnd("parakeet", 2, frozen=True, architecture="framewise")
    model = build_architecture(design_of(config), starting_encoder(config, weights, FP32, work))
    model.save(work / "exp/model")
    before = model.features(CLIPS[0])
    (tmp_path / "far").mkdir()
    moved = load_architecture(work.rename(tmp_path / "far/work") / "exp/model", FP32)
    assert torch.equal(moved.features(CLIPS[0]), before)


def test_layers_are_mixed_by_their_weights(folders):
    model = build(folders, layer=[3, 1])
    (layers,) = model.encoder.model(CLIPS[:1])
    with torch.no_grad():
        model.layer_mix.logits[1] = np.log(3)
    (frames,) = model.encode([model.features(CLIPS[0])])
    torch.testing.assert_close(frames, 0.25 * layers[1].float() + 0.75 * layers[3].float())
    assert model.width == 32


@torch.no_grad()
def test_a_frame_sees_its_context_and_no_further_nor_another_clip(folders):
    model, (frames, other) = build(folders, options={"context": 2}).eval(), torch.randn(2, 9, 32)
    changed = frames.clone()
    changed[4] += 1
    moved = (model.frame_odds(changed) - model.frame_odds(frames)).abs() > 1e-6
    assert moved.tolist() == [False] * 2 + [True] * 5 + [False] * 2
    torch.testing.assert_close(model([other, frames[:3]])[1], model([frames[:3]])[0])
    torch.testing.assert_close(model([frames])[0, 1].exp(), model.frame_odds(frames).exp().mean())


def test_what_cannot_be_read_is_named(folders, tmp_path):
    toys.wav2vec(tmp_path)
    with pytest.raises(UserError, match="neither Parakeet nor Whisper"):
        starting_encoder(EndToEnd("toy", [1, 2], frozen=True), tmp_path, FP32, tmp_path)
    with pytest.raises(UserError, match="layer 4 was asked for"):
        build(folders, layer=[1, 4])
    with pytest.raises(UserError, match="`context` of framewise is -1"):
        build(folders, options={"context": -1})
    for keys, message in (
        ({"layer": [1, 2]}, "`frozen: true`"),
        ({"frozen": True, "taught": 1, "architecture": "linear"}, "use 'pooled'"),
    ):
        with pytest.raises(UserError, match=message):
            design_of(EndToEnd("toy", **keys))
