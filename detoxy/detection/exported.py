"""The folder that stage 8 writes, and running the end-to-end model in one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.config.typed import Origin, convert, plain
from detoxy.detection.calibration import Calibration
from detoxy.detection.moments import Hearing, toxic_moments
from detoxy.errors import UserError
from detoxy.files import write_json
from detoxy.models.architecture import Architecture
from detoxy.models.asr import Transcriber
from detoxy.models.checkpoint import read_settings, read_weights
from detoxy.models.ctc import Recogniser
from detoxy.models.design import Design
from detoxy.models.device import Device
from detoxy.models.encoder import FBANK_OPTIONS
from detoxy.models.frozen_layers import ENCODER, FrozenLayers
from detoxy.models.register import build_architecture, encoder_for, load_architecture
from detoxy.versions import check_format

# Format 1 has no language, and is English. Formats 3 and 4 are written only where 2 cannot hold the model.
FORMAT = 4
MANIFEST = "export.json"
# The trained linear layer, under the name that transformers' audio classifiers have for their first.
HEAD = "projector"


@dataclass(frozen=True)
class Decision:
    """From a model's output for one category to a probability, and above which that counts as yes."""

    calibration: Calibration = field(default_factory=Calibration)
    threshold: float = 0.5


@dataclass(frozen=True)
class Export:
    folder: Path
    # Its row in the table of results.
    name: str
    kind: Literal["end_to_end", "cascade", "fusion"]
    calibration: Calibration
    # A calibrated score above this is toxic.
    threshold: float
    notes: list[str] = field(default_factory=list)
    # Of its data, for its recogniser and the normaliser.
    language: str = "en"
    # In the order of the model's columns.
    categories: dict[str, Decision] = field(default_factory=dict)
    # In a fusion, that of the end-to-end model, and the calibration of the text model where it judges alone.
    weight: float | None = None
    text_calibration: Calibration | None = None

    def calibrate(self, probabilities: ArrayLike) -> NDArray[np.float64]:
        """A model's rows of toxicity and then each category, calibrated."""
        calibrations = [self.calibration, *(each.calibration for each in self.categories.values())]
        columns = np.asarray(probabilities, np.float64).reshape(-1, len(calibrations)).T
        return np.stack([each(column) for each, column in zip(calibrations, columns, strict=True)], 1)

    @property
    def asr(self) -> Path:
        return self.folder / "asr"

    @property
    def text(self) -> Path:
        return self.folder / "text"

    @property
    def speech(self) -> Path:
        """An end-to-end model that transformers has no class for. Any other lies in the folder itself."""
        return self.folder / "speech"

    def write(self) -> None:
        fields = {key: value for key, value in plain(self).items() if key != "folder" and value is not None}
        if not self.categories:
            del fields["categories"]
        version = FORMAT if self.kind == "fusion" else 3 if self.categories or self.speech.exists() else 2
        write_json(self.folder / MANIFEST, {"format": version, **fields})


def read_export(folder: Path) -> Export:
    if not (folder / MANIFEST).is_file():
        raise UserError(
            f"{folder} has no {MANIFEST}; expected the export/ folder that stage 8 of run.sh writes"
        )
    fields = read_settings(folder, MANIFEST)
    check_format(fields.pop("format", None), FORMAT, folder)
    origin = Origin(str(folder / MANIFEST), Path())
    export: Export = convert(Export, fields | {"folder": folder.resolve()}, origin)
    return export


def _plain_model(export: Export, device: Device) -> Architecture:
    """The mean over time and a linear layer, from the form that transformers reads."""
    design = Design("fbank" if (export.folder / FBANK_OPTIONS).exists() else "wav2vec", "pooled")
    model = build_architecture(design, encoder_for(design, export.folder, device), list(export.categories))
    weights = read_weights(export.folder)
    model.head.load_state_dict({part: weights[f"{HEAD}.{part}"] for part in ("weight", "bias")})
    return model.to(device.where).eval()


class SpeechScorer:
    """From a clip to its probabilities before calibration, as stage 5 computes them."""

    def __init__(
        self, export: Export, device: Device, trust_code: bool = False, asr: Transcriber | None = None
    ) -> None:
        """`asr` is the recogniser of a fusion. If it has the model's encoder, one pass serves both."""
        self.device = device
        if not export.speech.exists():
            self.model = _plain_model(export, device)
            return
        shared = None if (export.speech / ENCODER).exists() else export.asr
        self.model = load_architecture(export.speech, device, trust_code, shared)
        if isinstance(encoder := self.model.encoder, FrozenLayers):
            if shared and isinstance(asr, Recogniser):
                asr.share_with(encoder.model)
            # Now, and not when several threads first ask for it.
            self.network = encoder.model.network

    @torch.no_grad()
    def hear(self, samples: Samples) -> Hearing:
        features = self.model.features(samples).to(self.device.where)
        probabilities, odds = self.model.probabilities([features])[0], self.model.frame_odds(features)
        seconds = len(samples) / SAMPLE_RATE
        moments = None if odds is None else toxic_moments(odds.double().cpu().numpy(), seconds)
        return Hearing(probabilities.cpu().tolist(), moments)

    def probabilities(self, samples: Samples) -> list[float]:
        """Toxicity, then each category."""
        return self.hear(samples).probabilities
