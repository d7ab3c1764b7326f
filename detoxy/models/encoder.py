"""What turns a clip into frames for an architecture: a published encoder, a frozen one, or a filterbank."""

import hashlib
import shutil
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn

from detoxy.audio import Samples
from detoxy.models.checkpoint import read_settings
from detoxy.models.device import Device
from detoxy.models.wav2vec_encoder import Wav2VecEncoder, has_fast_path

FBANK_OPTIONS = "fbank.conf"


class Encoder(Protocol):
    """In two parts: `features`, which is never trained, and `transformer`, which may be."""

    device: Device
    # The channels of a frame.
    width: int

    @property
    def transformer(self) -> nn.Module:
        """From a list of clips' features to a list of their frames."""

    def features(self, samples: Samples) -> Tensor: ...

    def fingerprint(self) -> str | None:
        """A name for all that decides `features` but the audio, or None if they are not worth keeping."""

    def size(self, samples: int) -> int:
        """What a clip of that length takes of a pass, in frames of about 20 ms."""

    def save(self, folder: Path) -> None: ...


class LayeredEncoder(Encoder, Protocol):
    # The number of blocks that it has kept.
    depth: int

    def layer_means(self, features: list[Tensor]) -> Tensor:
        """Clips by layers by channels: the mean over time that a model cut off at each layer would give."""

    def settings(self) -> str:
        """All that decides the frames, beside the audio and the weights of `transformer`."""


def load_encoder(
    folder: Path, device: Device, layer: int | None = None, dropout: float = 0.0
) -> LayeredEncoder:
    """The encoder of a transformers folder, cut off above `layer`, where 1 is the first block's output."""
    if has_fast_path(folder):
        return Wav2VecEncoder(folder, device, layer, dropout)
    from detoxy.models.stock_encoder import StockEncoder

    return StockEncoder(folder, device, layer, dropout)


def count_layers(folder: Path) -> int:
    if has_fast_path(folder):
        return int(read_settings(folder, "config.json")["num_hidden_layers"])
    from detoxy.models.stock import depth_setting, read_config

    return int(getattr(*depth_setting(read_config(folder), folder)))


class FrozenEncoder:
    """An encoder whose frames are the features, so that it hears each clip once."""

    def __init__(self, whole: LayeredEncoder) -> None:
        self.whole, self.device, self.width = whole, whole.device, whole.width
        self.transformer = nn.Identity()
        self._fingerprint = ""

    @torch.no_grad()
    def features(self, samples: Samples) -> Tensor:
        with self.device.autocast():
            frames: Tensor = self.whole.transformer([self.whole.features(samples).to(self.device.where)])[0]
        return frames.float()

    def fingerprint(self) -> str:
        if not self._fingerprint:
            digest = hashlib.sha256(f"{self.whole.settings()} {self.device.dtype}".encode())
            for _, weight in sorted(self.whole.transformer.state_dict().items()):
                digest.update(weight.cpu().contiguous().numpy().data)
            self._fingerprint = digest.hexdigest()[:24]
        return self._fingerprint

    def size(self, samples: int) -> int:
        return samples // 320 + 1

    def save(self, folder: Path) -> None:
        self.whole.save(folder)


class FbankEncoder:
    """Log-mel frames, by a Kaldi config file."""

    def __init__(self, options: Path, device: Device) -> None:
        from detoxy.datadir.fbank import Fbank, read_options

        self.options, self.device, self.fbank = options, device, Fbank(read_options(options))
        self.width, self.transformer = int(self.fbank.banks.shape[1]), nn.Identity()

    def features(self, samples: Samples) -> Tensor:
        return torch.from_numpy(self.fbank(samples))

    def fingerprint(self) -> str:
        return hashlib.sha256(self.options.read_bytes()).hexdigest()[:24]

    def size(self, samples: int) -> int:
        return samples // 320 + 1

    def save(self, folder: Path) -> None:
        shutil.copyfile(self.options, folder / FBANK_OPTIONS)
