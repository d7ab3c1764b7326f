import json
import shutil
from argparse import Namespace
from contextlib import nullcontext
from fractions import Fraction

import pytest
import torch
from fairseq import checkpoint_utils
from safetensors.torch import load_file
from transformers import (
    Wav2Vec2Config,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForCTC,
    Wav2Vec2ForPreTraining,
    Wav2Vec2Processor,
)

from detoxy.errors import UserError
from detoxy.files import read_json, write_json
from detoxy.wav2vec.architecture import convolutions, count_frames
from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.fast import registers
from detoxy.wav2vec.settings import RunOptions
from detoxy.wav2vec.to_fairseq import Start
from detoxy.wav2vec.to_transformers import convert_checkpoint
from tests.wav2vec.sets import SMALL, fine_tuning, last, new_model, shaken

AUDIO = torch.randn(1, 8000, generator=torch.Generator().manual_seed(0))


def fairseq_model(out):
    return checkpoint_utils.load_model_ensemble([str(last(out))])[0][0].eval()


def fairseq_logits(model):
    return model(source=AUDIO, padding_mask=None)["encoder_out"].transpose(0, 1)


def converted(model, out, folder):
    torch.save(torch.load(last(out)) | {"model": model.state_dict()}, folder / "user.pt")
    convert_checkpoint(folder / "user.pt", folder / "model")
    return folder / "model"


def stock(kind, folder):
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return model.eval()


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_ctc_logits_are_equal_in_transformers(published, tmp_path):
    size, _, tuned = published
    model = shaken(fairseq_model(tuned))
    folder = converted(model, tuned, tmp_path)
    theirs, processor = stock(Wav2Vec2ForCTC, folder), Wav2Vec2Processor.from_pretrained(folder)
    close(theirs(AUDIO).logits, fairseq_logits(model))
    assert processor.feature_extractor.do_normalize == (size == "large")
    assert len(processor.tokenizer) == theirs.config.vocab_size
    symbols = torch.load(last(tuned))["task_state"]["target_dictionary"].symbols
    path = [symbols.index(unit) for unit in ["a", "a", "<s>", "a", "|", "<s>", "b", "|"]]
    assert processor.decode(path) == "aa b"
    assert theirs.config.pad_token_id == symbols.index("<s>")


def test_pretraining_outputs_are_equal_in_transformers(published, tmp_path):
    model = shaken(fairseq_model(published[1]))
    found = stock(Wav2Vec2ForPreTraining, converted(model, published[1], tmp_path))(AUDIO)
    expected = model.extract_features(AUDIO, None)
    close(found.projected_states, model.final_proj(expected["x"]))
    close(found.projected_quantized_states, model.project_q(model.quantizer(expected["features"])["x"]))


def stock_model(kind, large=False, cnn_width=16):
    style = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True} if large else {}
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    return shaken(kind(Wav2Vec2Config(conv_dim=[cnn_width] * 7, vocab_size=12, **sizes, **style)))


def save_stock(model, folder, normalise=True):
    model.save_pretrained(folder)
    Wav2Vec2FeatureExtractor(do_normalize=normalise).save_pretrained(folder)
    return folder


def into_fairseq(folder):
    start = Start.read(folder)
    model = new_model(quantize_targets=True, **start.shape).eval()
    start(model, Namespace(target_dictionary=None))
    return model


@pytest.mark.parametrize("large", [False, True])
def test_ctc_logits_are_equal_in_fairseq(large, work, tmp_path):
    """Fine-tuning at a rate of next to nothing gives back the model, upper-case units and all."""
    model = stock_model(Wav2Vec2ForCTC, large)
    folder = save_stock(model, tmp_path / "start", normalise=not large)
    units = ["<pad>", "<s>", "</s>", "<unk>", "|", *"WTSOCBA"]
    write_json(folder / "vocab.json", {unit: row for row, unit in enumerate(units)})
    settings = fine_tuning(optimization={"max_update": 2, "lr": 1e-12})
    out = work / "exp" / f"from_stock_{large}"
    train_ctc(settings, work / "data", work / "dump", out, folder, RunOptions())
    vocabulary = read_json(out / "model" / "vocab.json")
    rows = [vocabulary[unit.lower()] for unit in units]
    close(fairseq_logits(fairseq_model(out))[..., rows], model(AUDIO).logits)
    assert read_json(out / "model" / "preprocessor_config.json")["do_normalize"] == (not large)


def test_a_transformer_that_is_left_blank_is_filled_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(registers, "_TOY_WIDTH", 0)
    folder = save_stock(stock_model(Wav2Vec2ForPreTraining), tmp_path)
    models, next_draws = [], []
    for building in (nullcontext, registers.blank_transformer):
        torch.manual_seed(0)
        with building():
            models.append(into_fairseq(folder).state_dict())
        next_draws.append(torch.rand(()))
    close(*models)
    assert next_draws[0] != next_draws[1]


def test_a_bare_encoder_in_a_bin_file(tmp_path):
    model = stock_model(Wav2Vec2ForPreTraining).wav2vec2
    (save_stock(model, tmp_path) / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    close(into_fairseq(tmp_path).extract_features(AUDIO, None)["x"], model(AUDIO).last_hidden_state)


def test_a_checkpoint_from_before_hydra_whose_cnn_is_as_wide_as_its_layers(tmp_path):
    sizes = SMALL | {"conv_feature_layers": "[(32, 10, 5), (32, 8, 4)]", "quantize_targets": True}
    model = shaken(new_model(**sizes))
    arguments = Namespace(arch="wav2vec2", normalize=True, **sizes)
    torch.save({"args": arguments, "model": model.state_dict()}, tmp_path / "old.pt")
    convert_checkpoint(tmp_path / "old.pt", tmp_path / "model")
    expected = model.extract_features(AUDIO, None)["x"]
    close(stock(Wav2Vec2ForPreTraining, tmp_path / "model").wav2vec2(AUDIO).last_hidden_state, expected)
    close(into_fairseq(tmp_path / "model").extract_features(AUDIO, None)["x"], expected)
    assert Start.read(tmp_path / "model").normalize


def test_a_dictionary_beside_the_checkpoint(published, tmp_path):
    state = torch.load(last(published[2]))
    dictionary = state.pop("task_state")["target_dictionary"]
    torch.save(state, tmp_path / "old.pt")
    with pytest.raises(UserError, match=r"beside it, as dict\.units\.txt"):
        convert_checkpoint(tmp_path / "old.pt", tmp_path / "model")
    dictionary.save(str(tmp_path / "dict.units.txt"))
    convert_checkpoint(tmp_path / "old.pt", tmp_path / "model")
    assert read_json(tmp_path / "model" / "vocab.json") == read_json(published[2] / "model" / "vocab.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"<html>Not found</html>", "damaged"),
        ({"weight": torch.zeros(1)}, "not a fairseq checkpoint"),
        ({"model": Fraction(1, 2)}, r"Python object \(fractions.Fraction\)"),
        ({"model": {}, "args": Namespace(arch="hubert")}, "'hubert'; expected wav2vec2"),
        ({"model": {}, "args": Namespace(arch="wav2vec2", layer_type="conformer")}, "layer_type"),
        ({"model": {}, "args": Namespace(arch="wav2vec2", conv_feature_layers="list()")}, "expected lists"),
    ],
)
def test_checkpoints_that_are_refused(tmp_path, content, message):
    path = tmp_path / "user.pt"
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(UserError, match=message):
        convert_checkpoint(path, tmp_path / "model")
    assert list(tmp_path.iterdir()) == [path]


def test_conversion_can_be_repeated_but_replaces_nothing(encoder, tmp_path):
    for _ in range(2):
        convert_checkpoint(last(encoder.parent), tmp_path / "model")
    assert load_file(tmp_path / "model" / "model.safetensors").keys() >= {"quantizer.codevectors"}
    (tmp_path / "model" / "config.json").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        convert_checkpoint(last(encoder.parent), tmp_path / "model")
    assert (tmp_path / "model" / "config.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "model_type is 'bert'"),
        ({"num_hidden_layers": 2}, "does not match its config.json at wav2vec2.encoder.layers.1"),
    ],
)
def test_starting_weights_that_are_refused(encoder, tmp_path, change, message):
    folder = shutil.copytree(encoder, tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(read_json(encoder / "config.json") | change))
    with pytest.raises(UserError, match=message):
        into_fairseq(folder)


def test_normalisation_is_never_guessed(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "model", ignore=shutil.ignore_patterns("preprocessor*"))
    with pytest.raises(UserError, match="whether audio is normalised"):
        Start.read(folder)


def test_tiny_has_the_stride_and_field_of_base(encoder):
    layers = convolutions(Start.read(encoder).shape, encoder)
    assert [count_frames(samples, layers) for samples in (0, 399, 400, 719, 720, 16000)] == [
        0,
        0,
        1,
        1,
        2,
        49,
    ]
