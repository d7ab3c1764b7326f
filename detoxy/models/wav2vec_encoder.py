"""A wav2vec 2.0, HuBERT or WavLM encoder from a transformers folder, and back to one."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.errors import UserError
from detoxy.files import write_json
from detoxy.models.checkpoint import (
    check_layer,
    normalises_waveform,
    read_settings,
    read_weights,
    settings_of_output,
)
from detoxy.models.device import Device
from detoxy.models.layers.cnn import Cnn
from detoxy.models.layers.transformer import Transformer

_CNN = "feature_extractor."
# By `model_type`, what the names of transformers' classes start with.
FAMILIES = {"wav2vec2": "Wav2Vec2", "hubert": "Hubert", "wavlm": "WavLM"}
# The one value of each that is implemented, which is also transformers' default.
_FIXED = {
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "add_adapter": False,
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
}


def _plain_name(name: str, family: str) -> str:
    name = name.removeprefix(f"{family}.")
    return name.replace("parametrizations.weight.original0", "weight_g").replace(
        "parametrizations.weight.original1", "weight_v"
    )


def has_fast_path(folder: Path) -> bool:
    config = read_settings(folder, "config.json")
    return config.get("model_type") in FAMILIES and all(
        config.get(key, value) == value for key, value in _FIXED.items()
    )


class Wav2VecEncoder:
    """A model that `has_fast_path`, cut off above `layer`. Its features are the CNN's frames."""

    def __init__(self, folder: Path, device: Device, layer: int | None = None, dropout: float = 0.0) -> None:
        config = read_settings(folder, "config.json")
        self.device, self.depth = device, check_layer(layer, config["num_hidden_layers"], folder)
        self.config, family = config | {"num_hidden_layers": self.depth}, config["model_type"]
        self.width: int = config["hidden_size"]
        weights = {_plain_name(name, family): value for name, value in read_weights(folder).items()}
        in_cnn = {name.removeprefix(_CNN): value for name, value in weights.items() if name.startswith(_CNN)}
        with torch.device("meta"):
            self.transformer = Transformer(self.config, dropout)
        names = self.transformer.state_dict().keys()
        if missing := sorted(names - weights.keys()):
            raise UserError(f"the weights in {folder} lack {missing[0]}")
        self.transformer.load_state_dict({name: weights[name].float() for name in names}, assign=True)
        self.transformer.to(device.where).eval()
        self.cnn = Cnn(config, in_cnn, normalises_waveform(folder), device)
        self.ctc_head = [weights[name] for name in ("lm_head.weight", "lm_head.bias") if name in weights]

    def features(self, samples: Samples) -> torch.Tensor:
        return self.cnn(samples)

    def fingerprint(self) -> str:
        return self.cnn.fingerprint()

    def size(self, samples: int) -> int:
        return self.cnn.frames(samples)

    def settings(self) -> str:
        return self.cnn.fingerprint() + settings_of_output(self.config)

    def layer_means(self, features: list[torch.Tensor]) -> torch.Tensor:
        return self.transformer.layer_means(features)

    def save(self, folder: Path, head: dict[str, torch.Tensor] | None = None, **settings: Any) -> None:
        """Write what `AutoModel` reads or, with a `head`, `AutoModelForAudioClassification`."""
        family = str(self.config["model_type"])
        weights = self.transformer.state_dict() | {
            _CNN + name: value for name, value in self.cnn.weights.items()
        }
        if head:
            weights = {f"{family}.{name}": value for name, value in weights.items()} | head
        save_file({name: value.contiguous() for name, value in weights.items()}, folder / "model.safetensors")
        architecture = FAMILIES[family] + ("ForSequenceClassification" if head else "Model")
        # With masking on, transformers would look for a mask embedding.
        changes = {"architectures": [architecture], "mask_time_prob": 0.0, "mask_feature_prob": 0.0}
        write_json(folder / "config.json", self.config | changes | {"dtype": "float32"} | settings)
        write_json(
            folder / "preprocessor_config.json",
            {
                "feature_extractor_type": "Wav2Vec2FeatureExtractor",
                "sampling_rate": SAMPLE_RATE,
                "do_normalize": self.cnn.normalise,
                "return_attention_mask": not self.cnn.group_norm,
            },
        )
