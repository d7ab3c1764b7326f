"""Small encoders that have no fast path, and a classifier on any encoder."""

import string

import tokenizers
import torch
import transformers

from detoxy.models.design import usual_design
from detoxy.models.parakeet import ParakeetLayers
from detoxy.models.register import build_architecture
from tests import toys
from tests.gpu.inputs import whisper as whisper_recogniser

_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}


def tuned(encoder):
    return build_architecture(usual_design("wav2vec"), encoder)


def parakeet(folder, noise=0.0, **settings):
    """As nvidia/parakeet-ctc-0.6b is laid out: the blank comes last, and there is no vocab.json."""
    torch.manual_seed(0)
    units = ["<unk>", *string.ascii_lowercase, *(f"\u2581{letter}" for letter in "abcdef"), "<pad>"]
    encoder = _SIZES | {"subsampling_conv_channels": 8, "initializer_range": 0.2, "layerdrop": 0.5} | settings
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(units), pad_token_id=len(units) - 1, encoder_config=encoder, initializer_range=0.2
    )
    model = transformers.ParakeetForCTC(config).eval()
    for name, value in model.encoder.state_dict().items():
        # Fresh gains, biases and statistics are ones and zeros, which would hide a mix-up among them.
        if value.ndim == 1:
            value += noise * (torch.rand_like if "running_var" in name else torch.randn_like)(value)
    model.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({unit: at for at, unit in enumerate(units)}, []))
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    transformers.ParakeetTokenizer(
        tokenizer_object=tokenizer, unk_token="<unk>", pad_token="<pad>"
    ).save_pretrained(folder)
    return model


def count_passes(monkeypatch):
    """A list that gets the number of clips in each pass through a Parakeet, from now on."""
    passes, call = [], ParakeetLayers.__call__
    monkeypatch.setattr(
        ParakeetLayers, "__call__", lambda *given: passes.append(len(given[1])) or call(*given)
    )
    return passes


def whisper(folder):
    whisper_recogniser(folder, layers=3)
    return transformers.WhisperModel.from_pretrained(folder).eval()


def conformer(folder):
    """A relative of wav2vec 2.0, with a final layer norm and batch norm."""
    return toys.wav2vec(folder, family="Wav2Vec2Conformer")
