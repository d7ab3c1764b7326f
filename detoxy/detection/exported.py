"""The folder that stage 8 writes, and running the end-to-end model in one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch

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

# Format 1 has no language, and is English.
FORMAT = 2
MANIFEST, FBANK_OPTIONS = "export.json", "fbank.conf"
# The trained linear layer, under the name that transformers' audio classifiers have for their first.
HEAD = "projector"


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

    @property
    def asr(self) -> Path:
        return self.folder / "asr"

    @property
    def text(self) -> Path:
        return self.folder / "text"

    def write(self) -> None:
        fields = {key: value for key, value in plain(self).items() if key != "folder"}
        write_json(self.folder / MANIFEST, {"format": FORMAT, **fields})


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

    def __init__(self, export: Export, device: Device) -> None:
        weights = read_weights(export.folder)
        head = {part: weights[f"{HEAD}.{part}"] for part in ("weight", "bias")}
        self.device = device
        self.model: Classifier
        self.features: Callable[[Samples], torch.Tensor]
        if (export.folder / FBANK_OPTIONS).exists():
            from detoxy.datadir.fbank import Fbank, read_options

            fbank = Fbank(read_options(export.folder / FBANK_OPTIONS))
            self.model = VectorClassifier(head["weight"].shape[1])
            self.features = lambda samples: torch.from_numpy(fbank(samples).mean(0)).to(device.where)
        else:
            encoder = Encoder(export.folder, device)
            self.model, self.features = Wav2VecClassifier(encoder), encoder.cnn
        self.model.head.load_state_dict(head)
        self.model.to(device.where).eval()

    @torch.no_grad()
    def __call__(self, samples: Samples) -> float:
        with self.device.autocast():
            return self.model.toxicity([self.features(samples)]).item()
