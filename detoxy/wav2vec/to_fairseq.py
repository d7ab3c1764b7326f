"""A transformers folder as the starting point of a fairseq model."""

import logging
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from detoxy.errors import UserError
from detoxy.files import read_json
from detoxy.wav2vec import names
from detoxy.wav2vec.architecture import fairseq_shape, transformers_config

log = logging.getLogger(__name__)

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_WEIGHT_NORM = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}
_HEADS = (*names.PRETRAINING_HEADS.values(), *names.CTC_HEAD.values())
_NEEDED_ONLY_TO_TRAIN = (*_HEADS, "wav2vec2.masked_spec_embed")


def _json(path: Path) -> Any:
    try:
        return read_json(path)
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


@dataclass(frozen=True)
class Start:
    """Starting weights: their shape in fairseq's keys, and whether they expect normalised waveforms."""

    file: Path
    shape: dict[str, Any]
    normalize: bool

    @classmethod
    def read(cls, folder: Path) -> "Start":
        folder = folder.resolve()
        files = [folder / name for name in _WEIGHT_FILES if (folder / name).exists()]
        if not files:
            raise UserError(f"{folder} is not a transformers folder: it has no {' or '.join(_WEIGHT_FILES)}")
        shape = fairseq_shape(_json(folder / "config.json"), folder)
        # Nothing in the weights tells this, and a wrong guess spoils every feature silently.
        preprocessor, processor = folder / "preprocessor_config.json", folder / "processor_config.json"
        if preprocessor.exists():
            extractor = _json(preprocessor)
        else:
            extractor = _json(processor).get("feature_extractor") if processor.exists() else None
        if extractor is None:
            raise UserError(f"{folder} has no {preprocessor.name}, which says whether audio is normalised")
        return cls(files[0], shape, extractor.get("do_normalize", True))

    def _tensors(self) -> dict[str, torch.Tensor]:
        try:
            if self.file.suffix == ".bin":
                stored = torch.load(self.file, map_location="cpu", weights_only=True)
            else:
                stored = load_file(self.file)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise UserError(f"{self.file} is damaged, or holds more than weights") from error
        tensors = {}
        for name, tensor in stored.items():
            for new, old in _WEIGHT_NORM.items():
                name = name.replace(new, old)
            # A bare Wav2Vec2Model is saved with no prefix.
            tensors[name if name.startswith(("wav2vec2.", *_HEADS)) else f"wav2vec2.{name}"] = tensor
        return tensors

    def _keep_known_units(self, tensors: dict[str, torch.Tensor], head: Any, symbols: list[str]) -> None:
        """Give a unit that the starting model has too, in either case, its trained output row."""
        vocabulary = self.file.with_name("vocab.json")
        trained = {name: tensors.pop(f"lm_head.{name}", None) for name in ("weight", "bias")}
        if not vocabulary.exists():
            return
        rows = {symbol.lower(): row for symbol, row in _json(vocabulary).items()}
        # The blank is <s> in fairseq and <pad> in transformers.
        rows["<pad>"] = rows.get("<s>")
        rows["<s>"] = _json(self.file.with_name("config.json")).get("pad_token_id", 0)
        shared = [(ours, rows[symbol]) for ours, symbol in enumerate(symbols) if rows.get(symbol) is not None]
        for name, values in trained.items():
            if values is not None:
                merged = tensors[f"lm_head.{name}"] = getattr(head, name).detach().clone()
                for ours, theirs in shared:
                    merged[ours] = values[theirs]

    def __call__(self, model: Any, task: Any) -> None:
        """Fill a pre-training model, or a CTC model, whose task has a dictionary."""
        symbols = task.target_dictionary.symbols if task.target_dictionary else None
        tensors = self._tensors()
        encoder = model if symbols is None else model.w2v_encoder.w2v_model
        if symbols is not None:
            self._keep_known_units(tensors, model.w2v_encoder.proj, symbols)
        if encoder.post_extract_proj is None:
            weight, bias = (tensors[names.PROJECTION + name].float() for name in ("weight", "bias"))
            if bias.any() or not torch.equal(weight, torch.eye(len(weight))):
                raise UserError(
                    f"{self.file}: fairseq has no projection between a CNN and layers as wide as it"
                )
        known = names.prefixes(transformers_config(encoder.cfg, self.file), ctc=symbols is not None)
        fresh = set()
        for name, target in model.state_dict().items():
            theirs = names.transformers_name(name, known) or name
            if theirs in tensors and tensors[theirs].shape == target.shape:
                target.copy_(tensors[theirs])
            elif theirs not in tensors and theirs.startswith(_NEEDED_ONLY_TO_TRAIN):
                fresh.add(theirs.removeprefix("wav2vec2.").split(".")[0])
            else:
                raise UserError(f"{self.file} does not match its config.json at {theirs}")
        log.info(
            "Starting from %s; parts that start at random: %s", self.file, ", ".join(sorted(fresh)) or "none"
        )
