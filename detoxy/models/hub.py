"""Getting published models."""

import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache

from detoxy.errors import UserError

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
# In order of preference.
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


def _cached(name: str) -> Path | None:
    """The model's snapshot if it has weights, which `_download` fetches last."""
    config = try_to_load_from_cache(name, "config.json")
    if isinstance(config, str) and any(any(Path(config).parent.glob(weights)) for weights in _WEIGHT_FILES):
        return Path(config).parent
    return None


def _download(name: str) -> Path:
    files = HfApi().list_repo_files(name)
    for weights in _WEIGHT_FILES:
        if fnmatch.filter(files, weights):
            snapshot_download(name, allow_patterns=_SMALL_FILES, ignore_patterns="*/*")
            return Path(snapshot_download(name, allow_patterns=weights))
    raise UserError(f"{name} has no weights in the transformers format")


def locate(name: str) -> Path:
    """The folder of a model: `name` itself, or a hub model, which is downloaded the first time."""
    if Path(name).is_dir():
        return Path(name)
    try:
        return _cached(name) or _download(name)
    except UserError:
        raise
    # The hub's client lets through the errors of whichever HTTP library it uses.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"'{name}' is not a folder, and could not be fetched from huggingface.co: {reason}"
        ) from error
