"""Getting published models."""

import fnmatch
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache

from detoxy.errors import UserError
from detoxy.files import atomic, read_json

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
# A model has one of these to say how its input is prepared.
_INPUT_FILES = {
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer.json",
    "vocab.txt",
    "merges.txt",
}
# By a part of the name of the architecture.
_RECOGNISER_FILES = {"ForCTC": ["vocab.json"], "Whisper": ["tokenizer.json"]}
# In order of preference.
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


def _model_files(folder: Path) -> list[Path]:
    """The files of a snapshot that the recipe reads, or none if it has no weights."""
    weights = next(filter(None, (list(folder.glob(pattern)) for pattern in _WEIGHT_FILES)), [])
    return weights and [*weights, *(path for pattern in _SMALL_FILES for path in folder.glob(pattern))]


def _cached(name: str) -> Path | None:
    """The model's snapshot, unless another program fetched only a part of it."""
    if not isinstance(config := try_to_load_from_cache(name, "config.json"), str):
        return None
    folder = Path(config).parent
    present = {path.name for path in _model_files(folder)}
    kinds = read_json(Path(config)).get("architectures") or []
    needed = {name for part, names in _RECOGNISER_FILES.items() if part in str(kinds) for name in names}
    return folder if present & _INPUT_FILES and needed <= present else None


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


def link_model(name: str, out: Path) -> None:
    """Fill `out` with links to a model's files, so that what else lands in the cache changes nothing."""
    with atomic(out) as scratch:
        scratch.mkdir()
        for path in _model_files(locate(name)):
            (scratch / path.name).symlink_to(path.resolve())
