"""What each library calls the tensors of a wav2vec 2.0 model."""

from collections.abc import Mapping
from typing import Any

# The start of each name in fairseq, and in transformers.
Prefixes = dict[str, str]

_BLOCK = {
    "self_attn.": "attention.",
    "self_attn_layer_norm.": "layer_norm.",
    "fc1.": "feed_forward.intermediate_dense.",
    "fc2.": "feed_forward.output_dense.",
    "final_layer_norm.": "final_layer_norm.",
}
PRETRAINING_HEADS = {
    "quantizer.vars": "quantizer.codevectors",
    "quantizer.weight_proj.": "quantizer.weight_proj.",
    "project_q.": "project_q.",
    "final_proj.": "project_hid.",
}
CTC_HEAD = {"w2v_encoder.proj.": "lm_head."}
PROJECTION = "wav2vec2.feature_projection.projection."


def _encoder(config: Mapping[str, Any]) -> Prefixes:
    prefixes = {
        "mask_emb": "masked_spec_embed",
        "layer_norm.": "feature_projection.layer_norm.",
        "post_extract_proj.": "feature_projection.projection.",
        "encoder.pos_conv.0.": "encoder.pos_conv_embed.conv.",
        "encoder.layer_norm.": "encoder.layer_norm.",
    }
    norm = "2.1." if config["feat_extract_norm"] == "layer" else "2."
    for index in range(len(config["conv_dim"])):
        layer = f"feature_extractor.conv_layers.{index}."
        prefixes |= {f"{layer}0.": f"{layer}conv.", layer + norm: f"{layer}layer_norm."}
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layers.{index}."
        prefixes |= {layer + ours: layer + theirs for ours, theirs in _BLOCK.items()}
    return prefixes


def prefixes(config: Mapping[str, Any], ctc: bool) -> Prefixes:
    """For a CTC or a pre-training model with this config.json."""
    wrapper = "w2v_encoder.w2v_model." if ctc else ""
    encoder = {wrapper + ours: f"wav2vec2.{theirs}" for ours, theirs in _encoder(config).items()}
    return encoder | (CTC_HEAD if ctc else PRETRAINING_HEADS)


def transformers_name(name: str, known: Prefixes) -> str | None:
    for ours, theirs in known.items():
        if name.startswith(ours):
            return theirs + name.removeprefix(ours)
    return None
