"""Layers of frozen encoders that have a fast path of their own, Parakeet's and Whisper's, as frames."""

import hashlib
import math
import os
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.errors import UserError
from detoxy.models import parakeet
from detoxy.models.checkpoint import check_layer, read_settings, read_weights, settings_of_output
from detoxy.models.device import Device
from detoxy.models.weight_files import weight_files
from detoxy.models.whisper_network import WhisperLayers

# In a model's folder, that of its encoder.
ENCODER = "encoder"
# A longer clip is encoded in even windows of at most this length, whose frames are joined.
WINDOW_SECONDS = 30
_SETTINGS = ("config.json", "preprocessor_config.json")
# Of a weight: the block that it is in, if any. Decoders and heads do not match.
_ENCODER_WEIGHT = re.compile(r"(?:model\.)?(?:encoder\.|(?=layers\.|subsampling\.))(?:layers\.(\d+)\.)?")

# For each clip, the frames of each of the layers.
LayerNetwork = Callable[[Sequence[Samples], Collection[int]], list[dict[int, Tensor]]]


def _is_whisper(folder: Path) -> bool:
    """With its decoder: an encoder that was saved alone has other names for its weights."""
    config = read_settings(folder, "config.json")
    return config.get("model_type") == "whisper" and config.get("architectures") != ["WhisperEncoder"]


def has_layer_path(folder: Path) -> bool:
    return _is_whisper(folder) or parakeet.is_parakeet(folder)


class FrozenModel:
    """Some layers of one model. Its network is built on first use, so frames from the cache need none."""

    def __init__(self, folder: Path, device: Device, layers: Sequence[int] = ()) -> None:
        """With no `layers`, the last is read."""
        if not has_layer_path(folder):
            raise UserError(
                f"{folder} is neither Parakeet nor Whisper, and only those can be read at several layers"
            )
        self.folder, self.device, self.is_whisper = folder, device, _is_whisper(folder)
        self.config = parakeet.encoder_config(folder)
        sizes = ("d_model", "encoder_layers") if self.is_whisper else ("hidden_size", "num_hidden_layers")
        self.width, self.depth = (int(self.config[key]) for key in sizes)
        self.layers = sorted({check_layer(layer, self.depth, folder) for layer in layers or [0]})

    @cached_property
    def network(self) -> LayerNetwork:
        if not self.is_whisper:
            return parakeet.ParakeetLayers(self.folder, self.device, self.layers[-1], WINDOW_SECONDS)
        return WhisperLayers(self.folder, self.config, self.device, self.layers[-1])

    def __call__(self, clips: Sequence[Samples]) -> list[dict[int, Tensor]]:
        """In half precision, as they are cached, so that a score does not depend on the cache."""
        longest = WINDOW_SECONDS * SAMPLE_RATE
        short = [clip for clip in clips if len(clip) <= longest]
        together = iter(self.network(short, self.layers) if short else [])

        def windows(clip: Samples) -> list[dict[int, Tensor]]:
            if len(clip) <= longest:
                return [next(together)]
            parts = np.array_split(clip, math.ceil(len(clip) / longest))
            return [self.network([part], self.layers)[0] for part in parts]

        return [
            {layer: torch.cat([each[layer] for each in own]).to("cpu", torch.half) for layer in self.layers}
            for own in map(windows, clips)
        ]

    def _weights(self) -> Iterator[tuple[int, str, Tensor]]:
        """Those that are used, each after the lowest layer that it has a part in."""
        for name, weight in read_weights(self.folder).items():
            found = _ENCODER_WEIGHT.match(name)
            if found and (layer := int(found[1] or -1) + 1) <= self.layers[-1]:
                yield layer, name, weight

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        """For each layer, a name for all that decides its frames but the audio."""
        on_cpu = self.device.where.type == "cpu"
        # Whisper's name decides whether its window is abridged.
        precision = (
            self.device.int8,
            on_cpu or self.device.dtype,
            self.device.exact or self.config.get("_name_or_path"),
        )
        digest, names = hashlib.sha256(f"{settings_of_output(self.config)} {precision}".encode()), {}
        for layer, _, weight in sorted(self._weights(), key=lambda each: each[:2]):
            digest.update(weight.flatten().view(torch.uint8).numpy().data)
            names[layer] = digest.hexdigest()[:24]
        return {layer: names[layer] for layer in self.layers}

    def link(self, folder: Path, workdir: Path | None) -> None:
        """Links, since every system and seed would otherwise hold a copy of the same gigabytes.

        Those within `workdir` are relative, so that it can move, even to a machine with another hub cache.
        """
        folder.mkdir()
        source = self.folder.resolve()
        if workdir and all(each.resolve().is_relative_to(workdir.resolve()) for each in (source, folder)):
            source = Path(os.path.relpath(source, folder.resolve()))
        for name in (*(path.name for path in weight_files(self.folder)), *_SETTINGS):
            (folder / name).symlink_to(source / name)

    def copy(self, folder: Path) -> None:
        """Only the weights that are used."""
        folder.mkdir()
        weights = {name: weight.contiguous() for _, name, weight in self._weights()}
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        for name in _SETTINGS:
            shutil.copyfile(self.folder / name, folder / name)


class FrozenLayers:
    """An encoder whose frames hold the layers of a model side by side."""

    def __init__(self, model: FrozenModel, workdir: Path | None = None) -> None:
        self.model, self.workdir, self.device, self.transformer = model, workdir, model.device, nn.Identity()
        # Once the layers are mixed.
        self.width = model.width

    def join(self, layers: Iterable[Tensor]) -> Tensor:
        return torch.cat(list(layers), 1).float()

    def features(self, samples: Samples) -> Tensor:
        return self.join(self.model([samples])[0].values())

    def fingerprint(self) -> str:
        return hashlib.sha256(" ".join(self.model.fingerprints.values()).encode()).hexdigest()[:24]

    def size(self, samples: int) -> int:
        # Only a head runs on them, so a pass can hold more sound than one through an encoder.
        return samples // parakeet.FRAME + 1

    def save(self, folder: Path) -> None:
        self.model.link(folder / ENCODER, self.workdir)


class LayerMix(nn.Module):
    """A weighted mean of layers, with weights that are learned and start equal."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers))

    def forward(self, frames: Tensor) -> Tensor:
        mixed: Tensor = self.logits.softmax(0) @ frames.unflatten(1, (len(self.logits), -1))
        return mixed


class SharedPass:
    """Lets a model's layers be read from a recogniser's pass over the same clips, in the same thread."""

    def __init__(self, network: LayerNetwork, layers: Collection[int]) -> None:
        self.network, self.layers, self._last = network, layers, threading.local()

    def record(self, clips: Sequence[Samples], layers: Collection[int]) -> list[dict[int, Tensor]]:
        found = self.network(clips, {*layers, *self.layers})
        self._last.frames = dict(zip((clip.tobytes() for clip in clips), found, strict=True))
        return found

    def replay(self, clips: Sequence[Samples], layers: Collection[int]) -> list[dict[int, Tensor]]:
        known = getattr(self._last, "frames", {})
        return [known.get(clip.tobytes()) or self.network([clip], layers)[0] for clip in clips]
