"""Audio models in transformers' own code, for those that have no fast path. No folder's code is ever run."""

import importlib
import inspect
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.errors import UserError
from detoxy.models.checkpoint import NO_CODE, read_settings

# What transformers calls a waveform, and features of one.
AUDIO_INPUTS = ("input_values", "input_features")
# A shorter clip is filled out with silence, or a front end's convolutions would leave it no frame.
_LEAST_SAMPLES = SAMPLE_RATE // 4
# Where a config has its encoder's settings, and the number of its blocks. The first that it has counts.
_PARTS = ("encoder_config", "audio_config", "encoder")
_DEPTHS = ("encoder_num_hidden_layers", "speech_encoder_layers", "encoder_layers", "num_hidden_layers")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def read_config(folder: Path) -> Any:
    kind = read_settings(folder, "config.json").get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise UserError(
            f"{folder} has model_type = {kind!r}, which transformers {transformers.__version__} does not "
            "have; code that comes with a published model is never run"
        )
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def depth_setting(config: Any, folder: Path) -> tuple[Any, str]:
    """The encoder's part of a config, and the name of its number of blocks."""
    part = next((getattr(config, name) for name in _PARTS if name in config.sub_configs), config)
    for name in _DEPTHS:
        if isinstance(getattr(part, name, None), int):
            return part, name
    raise UserError(
        f"{folder} has model_type = {config.model_type!r}, which has no layers of an audio encoder"
    )


def saved_class(config: Any) -> Any:
    """The class of transformers that wrote the weights. Its auto classes lack some encoders."""
    module = importlib.import_module(type(config).__module__.replace(".configuration_", ".modeling_"))
    return getattr(module, (config.architectures or [""])[0], transformers.AutoModel)


def load_model(kind: Any, folder: Path, config: Any) -> tuple[Any, list[str]]:
    """A model in fp32, and the weights that `folder` lacks."""
    model, loading = kind.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        **NO_CODE,
    )
    return model.eval(), sorted(loading["missing_keys"])


def first_input(model: Any) -> str:
    return next(iter(inspect.signature(model.forward).parameters), "")


class Preprocessor:
    """A model's own feature extractor, on one clip at a time, so that nothing depends on a batch."""

    def __init__(self, folder: Path) -> None:
        try:
            self.extractor = transformers.AutoFeatureExtractor.from_pretrained(
                folder, trust_remote_code=False
            )
        except ImportError as error:
            raise UserError(f"{folder} needs a further package: {' '.join(str(error).split())}") from error
        except (OSError, ValueError) as error:
            raise UserError(
                f"{folder} does not say how its audio is prepared; expected a preprocessor_config.json "
                "that names one of transformers' feature extractors"
            ) from error
        if (rate := self.extractor.sampling_rate) != SAMPLE_RATE:
            raise UserError(f"{folder} is for audio at {rate} Hz; expected {SAMPLE_RATE}")

    def __call__(self, samples: Samples, model: Any) -> dict[str, Tensor]:
        """The arguments of `model`, on its device."""
        samples = np.pad(samples, (0, max(_LEAST_SAMPLES - len(samples), 0)))
        with torch.autocast("cpu", enabled=False):
            made = self.extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        name = next(name for name in AUDIO_INPUTS if name in made)
        inputs = {first_input(model): made[name].float()}
        mask = made.get("attention_mask")
        # Some extractors pad even a single clip by a frame.
        if mask is not None and mask.shape == made[name].shape[:2]:
            length = int(mask.sum())
            inputs = {key: value[:, :length] for key, value in (inputs | {"attention_mask": mask}).items()}
        return {key: value.to(model.device) for key, value in inputs.items()}
