"""The folder that stage 8 writes, and running the end-to-end model in one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from detoxy.audio import Samples
from detoxy.config.typed import Origin, convert, plain
from detoxy.detection.calibration import Calibration
from detoxy.errors import UserError
from detoxy.files import write_json
from detoxy.models.checkpoint import read_settings, read_weights
from detoxy.models.classifier import Classifier, VectorClassifier, Wav2VecClassifier
from detoxy.models.device import Device
from detoxy.models.encoder import Encoder
from detoxy.versions import check_format

# Format 1 has no language, and is English. Format 3 is written only where 2 cannot hold the model.
FORMAT = 3
MANIFEST, FBANK_OPTIONS = "export.json", "fbank.conf"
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
    kind: Literal["end_to_end", "cascade"]
    calibration: Calibration
    # A calibrated score above this is toxic.
    threshold: float
    notes: list[str] = field(default_factory=list)
    # Of its data, for its recogniser and the normaliser.
    language: str = "en"
    # In the order of the model's columns.
    categories: dict[str, Decision] = field(default_factory=dict)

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

    def write(self) -> None:
        fields = {key: value for key, value in plain(self).items() if key != "folder"}
        if not self.categories:
            del fields["categories"]
        write_json(self.folder / MANIFEST, {"format": FORMAT if self.categories else 2, **fields})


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


class SpeechScorer:
    """From a clip to its probability of being toxic before calibration, as stage 5 computes it."""

    def __init__(self, export: Export, device: Device, trust_code: bool = False) -> None:
        weights = read_weights(export.folder)
        head = {part: weights[f"{HEAD}.{part}"] for part in ("weight", "bias")}
        self.device = device
        self.model: Classifier
        self.features: Callable[[Samples], torch.Tensor]
        if (export.folder / FBANK_OPTIONS).exists():
            from detoxy.datadir.fbank import Fbank, read_options

            fbank = Fbank(read_options(export.folder / FBANK_OPTIONS))
            self.model = VectorClassifier(head["weight"].shape[1], None, list(export.categories))
            self.features = lambda samples: torch.from_numpy(fbank(samples).mean(0)).to(device.where)
        else:
            encoder = Encoder(export.folder, device)
            self.model, self.features = Wav2VecClassifier(encoder, list(export.categories)), encoder.cnn
        self.model.head.load_state_dict(head)
        self.model.to(device.where).eval()

    @torch.no_grad()
    def probabilities(self, samples: Samples) -> list[float]:
        """Toxicity, then each category."""
        with self.device.autocast():
            return self.model.probabilities([self.features(samples)])[0].cpu().tolist()

    def __call__(self, samples: Samples) -> float:
        return self.probabilities(samples)[0]
