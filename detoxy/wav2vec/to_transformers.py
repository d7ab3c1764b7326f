"""A fairseq checkpoint as a transformers folder, written without importing transformers."""

import dataclasses
import filecmp
import pickle
import re
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models.wav2vec import Wav2Vec2Config
from safetensors.torch import save_file

from detoxy.errors import UserError
from detoxy.files import atomic, write_json
from detoxy.models.checkpoint import share_weights
from detoxy.wav2vec import names
from detoxy.wav2vec.architecture import check_convertible, transformers_config
from detoxy.wav2vec.units import LETTER_BOUNDARY, PIECE_BOUNDARY

_PRETRAINED, _CTC = "wav2vec2", "wav2vec_ctc"


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        try:
            # Mapped, so that the optimiser's two thirds are never read. PyTorch's older format cannot be.
            state = torch.load(path, mmap=zipfile.is_zipfile(stream), map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, ValueError, OSError) as error:
            if found := re.search(r"GLOBAL (\S+)", str(error)):
                raise UserError(
                    f"{path} holds a Python object ({found[1]}) that is not loaded, since it could run code"
                ) from error
            raise UserError(f"{path} is not a PyTorch checkpoint, or is damaged") from error
    if not (isinstance(state, dict) and "model" in state and (state.get("cfg") or state.get("args"))):
        raise UserError(f"{path} is not a fairseq checkpoint: it lacks weights or their config")
    return state


def _section(config: Any, name: str) -> dict[str, Any]:
    """Checkpoints from before Hydra, as Meta's first ones are, have one flat namespace for all sections."""
    section = config if isinstance(config, Namespace) else config[name]
    return vars(section) if isinstance(section, Namespace) else dict(section)


def _symbols(state: dict[str, Any], labels: str, path: Path) -> list[str]:
    dictionary = state.get("task_state", {}).get("target_dictionary")
    if dictionary is None:
        beside = path.with_name(f"dict.{labels}.txt")
        if not beside.exists():
            raise UserError(f"{path} does not hold its dictionary; put it beside it, as {beside.name}")
        dictionary = Dictionary.load(str(beside))
    size = len(state["model"]["w2v_encoder.proj.bias"])
    if len(dictionary) != size:
        raise UserError(f"{path} has {size} outputs, but its dictionary has {len(dictionary)} symbols")
    # fairseq's blank is <s>, and that of transformers is <pad>: the two swap names.
    return ["<pad>", "<s>", *dictionary.symbols[2:]]


def _tokenizer_files(symbols: list[str]) -> dict[str, Any]:
    return {
        "vocab.json": {symbol: index for index, symbol in enumerate(symbols)},
        "tokenizer_config.json": {
            "tokenizer_class": "Wav2Vec2CTCTokenizer",
            "word_delimiter_token": PIECE_BOUNDARY if PIECE_BOUNDARY in symbols else LETTER_BOUNDARY,
            **dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), symbols, strict=False)),
        },
    }


def _tensors(weights: dict[str, Any], config: dict[str, Any], ctc: bool, path: Path) -> dict[str, Any]:
    known = names.prefixes(config, ctc)
    # Older CTC checkpoints still carry the pre-training heads.
    unused = tuple(f"w2v_encoder.w2v_model.{head}" for head in names.PRETRAINING_HEADS)
    tensors = {}
    for name, tensor in weights.items():
        if renamed := names.transformers_name(name, known):
            tensors[renamed] = tensor.float().contiguous()
        elif not name.startswith(unused):
            raise UserError(f"{path} has weights that transformers has no place for: {name}")
    width = config["hidden_size"]
    if config["conv_dim"][-1] == width:
        # fairseq has no projection between equal widths.
        tensors[f"{names.PROJECTION}weight"] = torch.eye(width)
        tensors[f"{names.PROJECTION}bias"] = torch.zeros(width)
    return tensors


def _convert(path: Path, folder: Path) -> None:
    state = _read(path)
    whole = state.get("cfg") or state["args"]
    model, task = _section(whole, "model"), _section(whole, "task")
    kind = model.get("_name") or model.get("arch")
    if kind not in (_PRETRAINED, _CTC):
        raise UserError(f"{path} holds a model of the kind {kind!r}; expected {_PRETRAINED} or {_CTC}")
    check_convertible(model, path)
    files: dict[str, Any] = {}
    head: dict[str, Any] = {"architectures": ["Wav2Vec2ForPreTraining"]}
    if kind == _CTC:
        if not model.get("w2v_args"):
            raise UserError(f"{path} does not say how its encoder is built (it has no w2v_args)")
        symbols = _symbols(state, task.get("labels") or "ltr", path)
        files = _tokenizer_files(symbols)
        head = {"architectures": ["Wav2Vec2ForCTC"], "vocab_size": len(symbols)}
        head |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
        model = _section(model["w2v_args"], "model")
    config = transformers_config(dataclasses.asdict(Wav2Vec2Config()) | model, path) | head
    files["config.json"] = config
    files["preprocessor_config.json"] = {
        "feature_extractor_type": "Wav2Vec2FeatureExtractor",
        "feature_size": 1,
        "sampling_rate": task.get("sample_rate", 16000),
        "padding_value": 0.0,
        "do_normalize": bool(task.get("normalize")),
        "return_attention_mask": config["feat_extract_norm"] == "layer",
    }
    tensors = _tensors(state["model"], config, kind == _CTC, path)
    for name, content in files.items():
        write_json(folder / name, content)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    share_weights(folder)


def export(checkpoint: Path, folder: Path) -> None:
    """Convert a run's checkpoint into the folder that the run owns."""
    with atomic(folder) as scratch:
        _convert(checkpoint, scratch)


def convert_checkpoint(checkpoint: Path, folder: Path) -> None:
    """Convert a user's checkpoint. `folder` must be new or empty, or hold this very conversion."""
    with atomic(folder) as scratch:
        _convert(checkpoint, scratch)
        present = [path.name for path in folder.iterdir()] if folder.exists() else []
        if filecmp.cmpfiles(scratch, folder, present, shallow=False)[0] != present:
            raise UserError(f"{folder} holds other files; name a new folder")
