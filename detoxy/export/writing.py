"""Stage 8: the models of one system, as a folder that stands alone."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from detoxy.detection.exported import HEAD, Export
from detoxy.models.architecture import LAYERS
from detoxy.models.checkpoint import read_settings, read_weights
from detoxy.models.classifier import read_description, read_head
from detoxy.models.ctc import is_parakeet_ctc
from detoxy.models.design import Design, stored_design
from detoxy.models.device import choose_device
from detoxy.models.encoder import FBANK_OPTIONS
from detoxy.models.frozen_layers import ENCODER, FrozenModel
from detoxy.models.parakeet import encoder_config
from detoxy.models.register import saved_model
from detoxy.models.text_adapter import is_adapter
from detoxy.models.wav2vec_encoder import Wav2VecEncoder, has_fast_path
from detoxy.models.weight_files import weight_files

ONNX, ONNX_INT8 = "model.onnx", "model_int8.onnx"
_SMALL_FILES = ("*.json", "*.txt", "*.model", "head.safetensors")


def copy_model(source: Path, target: Path) -> None:
    """Real files in place of links into a cache, and safetensors in place of any pickle.

    An adapter is merged into its base.
    """
    if is_adapter(source):
        from detoxy.models.text import load_text_classifier

        load_text_classifier(source).save(target)
        return
    target.mkdir()
    weights = [path for path in weight_files(source) if path.suffix == ".safetensors"]
    for path in (*weights, *(path for pattern in _SMALL_FILES for path in source.glob(pattern))):
        if not path.name.startswith("pytorch_model"):
            shutil.copyfile(path, target / path.name)
    if not weights:
        untied = {name: value.clone().contiguous() for name, value in read_weights(source).items()}
        save_file(untied, target / "model.safetensors", {"format": "pt"})


def read_design(model: Path) -> Design:
    return stored_design(read_description(model), model)


def beyond_transformers(model: Path) -> str | None:
    """What an end-to-end model has that transformers' audio classifiers cannot express, if anything."""
    design = read_design(model)
    if design.file or design.architecture == "framewise":
        return f"the architecture `{design.architecture}`"
    if design.pooling != "mean":
        return f"`{design.pooling}` pooling"
    if design.kind == "fbank":
        return None if design.reads_means else "filterbank frames"
    if "layers" in read_description(model):
        return "frames of a frozen Parakeet or Whisper"
    if not has_fast_path(model):
        return f"its `{read_settings(model, 'config.json')['model_type']}` encoder"
    return "standardised frames" if (model / LAYERS).exists() else None


def copy_speech_model(model: Path, target: Path, recogniser: Path | None = None) -> None:
    """Of a frozen encoder, only the layers that are read, and none if `recogniser` can give them."""
    frozen = saved_model(model, choose_device("fp32", 0))

    def linked(folder: str, _: list[str]) -> list[str]:
        return [ENCODER] if frozen and Path(folder) == model else []

    shutil.copytree(model, target, ignore=linked, copy_function=shutil.copyfile)
    if frozen and not (recogniser and _has_layers_of(recogniser, frozen)):
        frozen.copy(target / ENCODER)


def _has_layers_of(recogniser: Path, model: FrozenModel) -> bool:
    if not is_parakeet_ctc(recogniser) or encoder_config(recogniser) != model.config:
        return False
    return FrozenModel(recogniser, model.device, model.layers).fingerprints == model.fingerprints


def write_end_to_end(model: Path, export: Export, fbank_options: Path) -> None:
    """transformers' audio classifier has two linear layers: here the trained one, then the calibration."""
    if beyond_transformers(model):
        copy_speech_model(model, export.speech)
        return
    kind, trained = read_head(model)
    slope, offset, unread = (
        export.calibration.slope,
        export.calibration.offset,
        [0.0] * len(export.categories),
    )
    head = {f"{HEAD}.{part}": value for part, value in trained.items()} | {
        "classifier.weight": torch.tensor([[0.0, 0.0, *unread], [-slope, slope, *unread]]),
        "classifier.bias": torch.tensor([0.0, offset]),
    }
    if kind == "fbank":
        save_file(head, export.folder / "model.safetensors")
        shutil.copyfile(fbank_options, export.folder / FBANK_OPTIONS)
        return
    Wav2VecEncoder(model, choose_device("fp32", 0)).save(
        export.folder,
        head,
        classifier_proj_size=2 + len(unread),
        use_weighted_layer_sum=False,
        id2label={"0": "non-toxic", "1": "toxic"},
        label2id={"non-toxic": 0, "toxic": 1},
    )
