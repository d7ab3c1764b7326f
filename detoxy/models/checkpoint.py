"""Reading a transformers folder without importing transformers, which takes seconds."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from detoxy.errors import UserError
from detoxy.files import read_json
from detoxy.models.weight_files import weight_files

# For `from_pretrained`: run neither a folder's own code, nor a kernel that would be downloaded from the hub.
# A GPU would choose one by itself, and a config can name one as its attention.
NO_CODE = {"trust_remote_code": False, "use_kernels": False, "attn_implementation": None}
_INCIDENTAL = re.compile(r"^_|drop|^mask_|^architectures$|dtype$|^transformers_version$|^processor_class$")


def read_settings(folder: Path, name: str) -> dict[str, Any]:
    if not (folder / name).is_file():
        raise UserError(f"{folder} has no {name}; expected a model in the transformers format")
    try:
        return dict(read_json(folder / name))
    except ValueError as error:
        raise UserError(f"{folder / name} is not valid JSON: {error}") from error


def check_layer(layer: int | None, depth: int, folder: Path) -> int:
    """The number of blocks to keep, of the `depth` that the model has."""
    if layer and layer > depth:
        raise UserError(f"layer {layer} was asked for, but {folder} has {depth}")
    return layer or depth


def settings_of_output(config: dict[str, Any]) -> str:
    """A config as text, without what only training reads or saving changes."""
    return repr(sorted((key, repr(value)) for key, value in config.items() if not _INCIDENTAL.search(key)))


def read_weights(folder: Path) -> dict[str, torch.Tensor]:
    if not (paths := weight_files(folder)):
        raise UserError(f"{folder} has no model.safetensors or pytorch_model.bin, nor all the shards of one")
    weights: dict[str, torch.Tensor] = {}
    try:
        for path in paths:
            pickled = path.suffix == ".bin"
            weights |= torch.load(path, map_location="cpu", weights_only=True) if pickled else load_file(path)
    except SafetensorError as error:
        raise UserError(f"the weights in {folder} are damaged: {error}") from error
    return weights


def share_weights(folder: Path) -> None:
    """Let those who may read a new folder read its weights, which safetensors makes private."""
    for path in folder.rglob("*.safetensors"):
        # A link is to weights that are not the folder's own.
        if not path.is_symlink():
            path.chmod(folder.stat().st_mode & 0o666)


def normalises_waveform(folder: Path) -> bool:
    """Whether the model expects zero mean and unit variance. Nothing in the weights says so."""
    if (folder / "processor_config.json").is_file() and not (folder / "preprocessor_config.json").is_file():
        settings = read_settings(folder, "processor_config.json").get("feature_extractor", {})
    else:
        settings = read_settings(folder, "preprocessor_config.json")
    if settings.get("sampling_rate", 16000) != 16000:
        raise UserError(f"{folder} is for audio at {settings['sampling_rate']} Hz; expected 16000")
    return bool(settings.get("do_normalize", True))
