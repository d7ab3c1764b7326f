"""Small encoders that have no fast path, and a classifier on any encoder."""

import string

import tokenizers
import torch
import transformers

from detoxy.models.design import usual_design
from detoxy.models.register import build_architecture
from tests import toys
from tests.gpu.inputs import whisper as whisper_recogniser

_SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}


def tuned(encoder):
    return build_architecture(usual_design("wav2vec"), encoder)


def parakeet(folder):
    """As nvidia/parakeet-ctc-0.6b is laid out: the blank comes last, and there is no vocab.json."""
    torch.manual_seed(0)
    units = ["<unk>", *string.ascii_lowercase, *(f"\u2581{letter}" for letter in "abcdef"), "<pad>"]
    encoder = _SIZES | {"subsampling_conv_channels": 8, "initializer_range": 0.2, "layerdrop": 0.5}
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(units), pad_token_id=len(units) - 1, encoder_config=encoder, initializer_range=0.2
    )
    model = transformers.ParakeetForCTC(config).eval()
    model.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({unit: at for at, unit in enumerate(units)}, []))
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    transformers.ParakeetTokenizer(
        tokenizer_object=tokenizer, unk_token="<unk>", pad_token="<pad>"
    ).save_pretrained(folder)
    return model


def whisper(folder):
    whisper_recogniser(folder, layers=3)
    return transformers.WhisperModel.from_pretrained(folder).eval()


def conformer(folder):
    """A relative of wav2vec 2.0, with a final layer norm and batch norm."""
    return toys.wav2vec(folder, family="Wav2Vec2Conformer")
