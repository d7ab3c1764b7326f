import json
from functools import cache

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.models.layers import relative, transformer
from tests import toys
from tests.models.encoders import tuned

FP32 = choose_device("fp32", 0)


def noise(samples, seed=0):
    return (0.05 + 0.1 * np.random.default_rng(seed).standard_normal(samples)).astype(np.float32)


# Not read again for each of hypothesis's examples.
extractor_of, encoder_of = cache(transformers.AutoFeatureExtractor.from_pretrained), cache(load_encoder)


def stock_input(folder, samples):
    return extractor_of(folder)(samples, sampling_rate=16000, return_tensors="pt").input_values


def encode(encoder, *clips):
    with torch.no_grad(), encoder.cnn.device.autocast():
        return encoder.transformer([encoder.cnn(clip) for clip in clips])


# Few buckets, so that short clips reach the logarithmic ones and the last.
WAVLM = {"family": "WavLM", "num_buckets": 16, "max_bucket_distance": 40}
KINDS = {
    "base": {},
    "large": {"style": "large"},
    "hubert": {"family": "Hubert", "feat_proj_layer_norm": False},
    "hubert_large": {"family": "Hubert", "style": "large"},
    "wavlm": WAVLM,
    "wavlm_large": WAVLM | {"style": "large"},
}


@pytest.fixture(scope="module", params=KINDS)
def toy(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return folder, toys.wav2vec(folder, **KINDS[request.param]).base_model


@given(samples=st.integers(400, 30000))
def test_frames_equal_those_of_transformers_at_any_length(toy, samples):
    folder, stock = toy
    with torch.no_grad():
        expected = stock(stock_input(folder, noise(samples))).last_hidden_state[0]
    encoder = encoder_of(folder, FP32)
    torch.testing.assert_close(encode(encoder, noise(samples))[0], expected, atol=1e-4, rtol=0)
    assert encoder.cnn.frames(samples) == len(expected)


@pytest.mark.parametrize("normalise", [True, False])
def test_the_checkpoint_says_whether_the_waveform_is_normalised(tmp_path, normalise):
    stock = toys.wav2vec(tmp_path, "large", normalise).wav2vec2
    expected = stock(stock_input(tmp_path, noise(9000))).last_hidden_state[0]
    torch.testing.assert_close(
        encode(load_encoder(tmp_path, FP32), noise(9000))[0], expected, atol=1e-4, rtol=0
    )


def test_a_checkpoint_that_does_not_say_is_refused(tmp_path):
    toys.wav2vec(tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match=r"preprocessor_config\.json"):
        load_encoder(tmp_path, FP32)


def test_a_clip_does_not_depend_on_its_batch_mates(toy):
    encoder = load_encoder(toy[0], FP32)
    (alone,) = encode(encoder, noise(5000))
    _, among, _ = encode(encoder, 9 * noise(40000, 1), noise(5000), noise(700, 2))
    torch.testing.assert_close(among, alone, atol=1e-4, rtol=0)


def test_layer_n_is_the_output_of_the_nth_block_even_in_training(tmp_path):
    stock = toys.wav2vec(tmp_path, layers=10).wav2vec2
    outputs = []
    stock.encoder.layers[8].register_forward_hook(lambda _, __, output: outputs.append(output[0]))
    stock(stock_input(tmp_path, noise(8000)))
    encoder = load_encoder(tmp_path, FP32, layer=9)
    encoder.transformer.train()
    torch.testing.assert_close(encode(encoder, noise(8000))[0], outputs[0].reshape(-1, 32), atol=1e-4, rtol=0)
    assert len(encoder.transformer.layers) == 9
    with pytest.raises(UserError, match=r"layer 11 .* has 10"):
        load_encoder(tmp_path, FP32, layer=11)


@pytest.mark.parametrize("samples", [0, 1, 399])
def test_a_clip_shorter_than_the_receptive_field_gets_a_frame(toy, samples):
    (frames,) = encode(load_encoder(toy[0], FP32), noise(samples))
    assert frames.shape == (1, 32)
    assert frames.isfinite().all()


@pytest.mark.parametrize("frames_in_memory", [3000, 5])
def test_loss_and_gradients_equal_those_of_transformers(toy, monkeypatch, frames_in_memory):
    monkeypatch.setattr(transformer, "FRAMES_IN_MEMORY", frames_in_memory)
    folder, stock = toy
    clips, labels = [noise(9000), noise(4000, 1)], torch.tensor([1, 0])
    model = tuned(load_encoder(folder, FP32))
    torch.nn.init.normal_(model.head.weight, generator=torch.Generator().manual_seed(0))
    loss = torch.nn.functional.cross_entropy(model([model.encoder.cnn(clip) for clip in clips]), labels)
    loss.backward()
    stock.zero_grad()
    means = torch.cat([stock(stock_input(folder, clip)).last_hidden_state.mean(1) for clip in clips])
    expected = torch.nn.functional.cross_entropy(model.head(means), labels)
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), abs=1e-4)
    for name, parameter in model.transformer.named_parameters():
        name = name.replace("weight_g", "parametrizations.weight.original0")
        name = name.replace("weight_v", "parametrizations.weight.original1")
        torch.testing.assert_close(parameter.grad, stock.get_parameter(name).grad, atol=1e-4, rtol=1e-3)


def test_bf16_is_close_to_fp32(toy):
    exact, rough = (
        encode(load_encoder(toy[0], choose_device(each, 0)), noise(9000))[0] for each in ("fp32", "bf16")
    )
    assert 0 < (exact - rough).norm() / exact.norm() < 0.05


def test_a_saved_encoder_loads_in_transformers(toy, tmp_path):
    encoder = load_encoder(toy[0], FP32, layer=2)
    encoder.save(tmp_path)
    stock, loading = transformers.AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    assert not loading["missing_keys"]
    expected = stock(stock_input(tmp_path, noise(8000))).last_hidden_state[0]
    torch.testing.assert_close(encode(encoder, noise(8000))[0], expected, atol=1e-4, rtol=0)


def test_old_pytorch_files_load(tmp_path):
    stock = toys.wav2vec(tmp_path)
    expected = encode(load_encoder(tmp_path, FP32), noise(800))
    (tmp_path / "model.safetensors").unlink()
    torch.save(stock.state_dict(), tmp_path / "pytorch_model.bin")
    torch.testing.assert_close(encode(load_encoder(tmp_path, FP32), noise(800)), expected)


def test_another_architecture_is_refused_rather_than_run_wrongly(tmp_path):
    toys.wav2vec(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "data2vec-audio"}))
    with pytest.raises(UserError, match="lack"):
        load_encoder(tmp_path, FP32)


def test_the_means_of_all_layers_are_those_of_models_cut_off_at_each(toy):
    clips, whole = [noise(5000), noise(900, 1)], load_encoder(toy[0], FP32)
    with torch.no_grad():
        means = whole.transformer.layer_means([whole.cnn(clip) for clip in clips])
    assert means.shape == (2, 4, 32)
    for layer in (1, 2, 3):
        cut = torch.stack([frames.mean(0) for frames in encode(load_encoder(toy[0], FP32, layer), *clips)])
        torch.testing.assert_close(means[:, layer], cut)


def test_wavlm_has_the_gradients_of_transformers_when_its_queries_take_turns(tmp_path, monkeypatch):
    monkeypatch.setattr(relative, "_QUERIES_AT_ONCE", 7)
    stock, encoder = toys.wav2vec(tmp_path, **WAVLM).base_model, load_encoder(tmp_path, FP32)
    stock(stock_input(tmp_path, noise(9000))).last_hidden_state[0, :, 0].sum().backward()
    encoder.transformer([encoder.cnn(noise(9000))])[0][:, 0].sum().backward()
    for name, parameter in encoder.transformer.named_parameters():
        if "rel_" in name:
            torch.testing.assert_close(parameter.grad, stock.get_parameter(name).grad, atol=1e-4, rtol=1e-3)
