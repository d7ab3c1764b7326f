"""Encoders and CTC models that run in transformers' own code."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from detoxy.errors import UserError
from detoxy.models import stock_encoder
from detoxy.models.asr import load_recogniser
from detoxy.models.device import choose_device
from detoxy.models.encoder import FrozenEncoder, count_layers, load_encoder
from tests import toys
from tests.gpu.inputs import babble
from tests.models import encoders

FP32 = choose_device("fp32", 0)
CLIP = babble(1.3)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("parakeet", "whisper", "conformer")}
    return {name: (folder, getattr(encoders, name)(folder)) for name, folder in folders.items()}


@pytest.fixture(params=["parakeet", "whisper", "conformer"])
def folder(request, built):
    return built[request.param][0]


def inputs(folder, samples):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    return extractor(samples, sampling_rate=16000, return_tensors="pt")


@torch.no_grad()
def encode(encoder, *clips):
    return encoder.transformer([encoder.features(clip) for clip in clips])


@torch.no_grad()
def test_a_layer_of_parakeet_is_that_of_transformers_and_none_above_it_is_built(built):
    folder, model = built["parakeet"]
    expected = model.encoder(**inputs(folder, CLIP), output_hidden_states=True)
    encoder = load_encoder(folder, FP32, layer=2)
    frames = expected.hidden_states[2][expected.attention_mask.bool()]
    torch.testing.assert_close(encode(encoder, CLIP)[0], frames, atol=1e-4, rtol=0)
    assert (len(encoder.model.layers), count_layers(folder)) == (2, 3)


@torch.no_grad()
def test_whisper_gives_the_frames_of_a_clip_and_not_of_its_padding_and_hears_past_30_s(built):
    folder, model = built["whisper"]
    long = np.resize(CLIP, 32 * 16000)
    short, joined = encode(load_encoder(folder, FP32), CLIP, long)
    expected = model.encoder(**inputs(folder, CLIP)).last_hidden_state[0, :65]
    torch.testing.assert_close(short, expected, atol=1e-4, rtol=0)
    end = model.encoder(**inputs(folder, long[16 * 16000 :])).last_hidden_state[0, :800]
    torch.testing.assert_close(joined[800:], end, atol=1e-4, rtol=0)


def test_a_clip_depends_neither_on_its_batch_nor_on_the_mode_and_may_be_empty(folder):
    encoder = load_encoder(folder, FP32, layer=1)
    (alone,) = encode(encoder, CLIP)
    encoder.transformer.train()
    empty, among = encode(encoder, CLIP[:0], CLIP)
    torch.testing.assert_close(among, alone)
    assert len(empty) > 0
    assert empty.isfinite().all()


def test_the_means_of_all_layers_are_those_of_saved_models_cut_off_at_each(folder, tmp_path):
    with torch.no_grad():
        means = load_encoder(folder, FP32).layer_means([torch.from_numpy(CLIP)])
    assert means.shape == (1, 4, 32)
    names = set()
    for layer in (1, 3):
        (cut := FrozenEncoder(load_encoder(folder, FP32, layer))).save(tmp_path / str(layer))
        saved = FrozenEncoder(load_encoder(tmp_path / str(layer), FP32))
        torch.testing.assert_close(saved.features(CLIP).mean(0), means[0, layer])
        names |= {cut.fingerprint(), saved.fingerprint()}
    assert len(names) == 2


def test_a_long_clip_has_the_gradients_of_its_windows(built, monkeypatch):
    monkeypatch.setattr(stock_encoder, "WINDOW_SECONDS", 1)
    network = load_encoder(built["parakeet"][0], FP32).transformer.train()
    clip, weight = torch.from_numpy(CLIP), network.model.layers[0].self_attn.q_proj.weight
    whole, halves = (
        torch.autograd.grad(torch.cat(network(clips))[:, 0].sum(), weight)[0]
        for clips in ([clip], list(clip.chunk(2)))
    )
    assert whole.any()
    torch.testing.assert_close(whole, halves)


def test_wav2vec_with_a_setting_that_the_fast_path_lacks_runs_in_transformers(tmp_path):
    model = toys.wav2vec(tmp_path, hidden_act="relu").base_model
    expected = model(**inputs(tmp_path, CLIP)).last_hidden_state[0]
    torch.testing.assert_close(encode(load_encoder(tmp_path, FP32), CLIP)[0], expected)


def test_parakeet_writes_the_words_of_transformers_at_any_length(built):
    folder, model = built["parakeet"]
    recogniser, tokenizer = load_recogniser(folder, FP32), transformers.AutoTokenizer.from_pretrained(folder)
    (expected,) = tokenizer.batch_decode(model.generate(**inputs(folder, CLIP)), skip_special_tokens=True)
    assert recogniser.transcribe([CLIP]) == expected.strip() != ""
    assert len(list(recogniser._path([np.resize(CLIP, 48 * 16000)]))) == 600


def test_a_relative_of_wav2vec_keeps_double_letters_and_spaces(built):
    symbols = ["<pad>", "A", "A", "L", "<pad>", "L", "L", "|", "|", "<unk>", "I", "'", "M", "</s>"]
    recogniser = load_recogniser(built["conformer"][0], FP32)
    assert recogniser.collapse([toys.LETTERS.index(each) for each in symbols]) == "all i'm"


@pytest.mark.parametrize("load", [load_encoder, load_recogniser])
def test_what_is_no_audio_model_is_refused_and_its_code_is_not_run(built, tmp_path, load):
    toys.bert(tmp_path / "bert")
    with pytest.raises(UserError, match=r"no audio encoder|no CTC layer"):
        load(tmp_path / "bert", FP32)
    folder = shutil.copytree(built["parakeet"][0], tmp_path / "remote")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = dict.fromkeys(("AutoConfig", "AutoModel", "AutoModelForCTC"), "own.Own")
    config["attn_implementation"] = config["encoder_config"]["attn_implementation"] = "no_such_kernel"
    (folder / "config.json").write_text(json.dumps(config))
    load(folder, FP32)
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(UserError, match="never run"):
        load(folder, FP32)
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_not_made_up(built, tmp_path):
    folder = shutil.copytree(built["parakeet"][0], tmp_path / "deeper")
    config = json.loads((folder / "config.json").read_text())
    config["encoder_config"]["num_hidden_layers"] = 4
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"lack encoder\.layers\.3"):
        load_encoder(folder, FP32)
