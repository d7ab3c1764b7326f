"""The shape of a wav2vec 2.0 model, in fairseq's words and in those of transformers."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from detoxy.errors import UserError

# The width, kernel and stride of each layer of the CNN.
Convolutions = list[tuple[int, int, int]]

# fairseq's key, and that of transformers with its default.
_SHAPE = {
    "encoder_layers": ("num_hidden_layers", 12),
    "encoder_embed_dim": ("hidden_size", 768),
    "encoder_ffn_embed_dim": ("intermediate_size", 3072),
    "encoder_attention_heads": ("num_attention_heads", 12),
    "activation_fn": ("hidden_act", "gelu"),
    "layer_norm_first": ("do_stable_layer_norm", False),
    "conv_bias": ("conv_bias", False),
    "conv_pos": ("num_conv_pos_embeddings", 128),
    "conv_pos_groups": ("num_conv_pos_embedding_groups", 16),
    "latent_vars": ("num_codevectors_per_group", 320),
    "latent_groups": ("num_codevector_groups", 2),
    "latent_dim": ("codevector_dim", 256),
    "final_dim": ("proj_codevector_dim", 256),
}
_TRAINING = {
    "dropout": "hidden_dropout",
    "attention_dropout": "attention_dropout",
    "activation_dropout": "activation_dropout",
    "dropout_input": "feat_proj_dropout",
    "dropout_features": "feat_quantizer_dropout",
    "encoder_layerdrop": "layerdrop",
    "num_negatives": "num_negatives",
    "logit_temp": "contrastive_logits_temperature",
}
_CNN = {
    "conv_dim": [512] * 7,
    "conv_kernel": [10, 3, 3, 3, 3, 2, 2],
    "conv_stride": [5, 2, 2, 2, 2, 2, 2],
}
# Options that only one library has, with the values that both can express. The default is first.
_FAIRSEQ_ONLY: dict[str, list[Any]] = {
    "activation_fn": ["gelu", "relu"],
    "layer_type": ["transformer"],
    "pos_conv_depth": [1],
    "crop_seq_to_multiple": [1],
    "quantize_input": [False],
    "quantizer_depth": [1],
    "target_glu": [False],
    "blank_weight": [0],
}
_TRANSFORMERS_ONLY: dict[str, list[Any]] = {
    "model_type": ["wav2vec2"],
    "hidden_act": ["gelu", "relu"],
    "feat_extract_activation": ["gelu"],
    "layer_norm_eps": [1e-5],
    "add_adapter": [False],
    "adapter_attn_dim": [None],
}
_MOST_CONVOLUTIONS = 100


def _require(config: Mapping[str, Any], allowed: dict[str, list[Any]], origin: Path | str) -> None:
    for key, values in allowed.items():
        if config.get(key, values[0]) not in values:
            raise UserError(
                f"{origin}: {key} is {config[key]!r}, but only {' or '.join(map(repr, values))} "
                "converts between fairseq and transformers"
            )


def _layers(node: ast.expr) -> Convolutions:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _layers(left) + _layers(right)
        case ast.BinOp(left, ast.Mult(), ast.Constant(int(times))):
            if len(repeated := _layers(left)) * times <= _MOST_CONVOLUTIONS:
                return repeated * times
        case ast.List():
            layers = [(width, kernel, stride) for width, kernel, stride in ast.literal_eval(node)]
            if layers and all(type(size) is int and size > 0 for layer in layers for size in layer):
                return layers
    raise ValueError


def convolutions(model: Mapping[str, Any], origin: Path | str) -> Convolutions:
    """Read `conv_feature_layers`. fairseq calls `eval` on it, but it may come from anyone's checkpoint."""
    text = model["conv_feature_layers"]
    try:
        return _layers(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError) as error:
        raise UserError(
            f"{origin}: conv_feature_layers is {text!r}; "
            "expected lists of (width, kernel, stride), such as '[(512, 10, 5)] + [(512, 3, 2)] * 4'"
        ) from error


def count_frames(samples: int, layers: Convolutions) -> int:
    for _, kernel, stride in layers:
        samples = max(0, (samples - kernel) // stride + 1)
    return samples


def check_convertible(model: Mapping[str, Any], origin: Path | str) -> None:
    _require(model, _FAIRSEQ_ONLY, origin)


def transformers_config(model: Mapping[str, Any], origin: Path | str) -> dict[str, Any]:
    """config.json for the whole `model` section of a fairseq pre-training config."""
    check_convertible(model, origin)
    width = model["encoder_embed_dim"]
    for key in ("encoder_attention_heads", "conv_pos_groups"):
        if model[key] < 1 or width % model[key]:
            raise UserError(
                f"{origin}: encoder_embed_dim ({width}) must be a multiple of {key} ({model[key]})"
            )
    layers = convolutions(model, origin)
    final = model["final_dim"] or width
    return {
        "model_type": "wav2vec2",
        **{theirs: model[ours] for ours, (theirs, _) in _SHAPE.items()},
        **{theirs: model[ours] for ours, theirs in _TRAINING.items()},
        **{key: [layer[column] for layer in layers] for column, key in enumerate(_CNN)},
        "num_feat_extract_layers": len(layers),
        "feat_extract_norm": "layer" if model["extractor_mode"] == "layer_norm" else "group",
        "feat_extract_activation": "gelu",
        "layer_norm_eps": 1e-5,
        "proj_codevector_dim": final,
        "codevector_dim": model["latent_dim"] or final,
    }


def fairseq_shape(config: Mapping[str, Any], origin: Path | str) -> dict[str, Any]:
    """The keys of fairseq's `model` section that the weights beside a config.json depend on."""
    _require(config, _TRANSFORMERS_ONLY, origin)
    layers = list(zip(*(config.get(key, default) for key, default in _CNN.items()), strict=True))
    return {
        **{ours: config.get(theirs, default) for ours, (theirs, default) in _SHAPE.items()},
        "conv_feature_layers": str(layers),
        "extractor_mode": "layer_norm" if config.get("feat_extract_norm") == "layer" else "default",
    }
