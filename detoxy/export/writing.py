"""Stage 8: one system of a work folder, as a folder that stands alone."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from detoxy.datadir.archive import read_index
from detoxy.datadir.directory import read_labels
from detoxy.detection.calibration import Calibration, best_threshold
from detoxy.detection.exported import FBANK_OPTIONS, HEAD, Export, SpeechScorer
from detoxy.errors import UserError
from detoxy.evaluation.metrics import macro_f1
from detoxy.evaluation.scores import read_scores
from detoxy.models.checkpoint import read_weights
from detoxy.models.classifier import read_head
from detoxy.models.device import choose_device
from detoxy.models.encoder import Encoder
from detoxy.models.text_adapter import is_adapter
from detoxy.models.weight_files import weight_files
from detoxy.progress import progress

ONNX, ONNX_INT8 = "model.onnx", "model_int8.onnx"
MOST_INT8_COST = 0.005
# The ONNX graph is held to the model itself on a few clips.
_CLIPS_CHECKED, _TOLERANCE = 4, 0.01
_SMALL_FILES = ("*.json", "*.txt", "*.model", "head.safetensors")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    """A system's scores on a set, before calibration."""

    ids: list[str]
    labels: list[int]
    scores: list[float]

    @classmethod
    def read(cls, workdir: Path, system: str, name: str) -> "Scored":
        scores = read_scores(workdir / "exp" / system / name / "scores")
        labels = read_labels(workdir / "data" / "text" / name)
        return cls(list(scores), [labels[key] for key in scores], list(scores.values()))


def fit_decision(dev: Scored) -> tuple[Calibration, float]:
    if len(set(dev.labels)) < 2:
        raise UserError("an export is calibrated on dev, which needs both toxic and harmless clips")
    calibration = Calibration.fit(dev.labels, dev.scores)
    return calibration, best_threshold(dev.labels, calibration(dev.scores))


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


def write_end_to_end(model: Path, export: Export, fbank_options: Path) -> Encoder | None:
    """transformers' audio classifier has two linear layers: here the trained one, then the calibration."""
    kind, trained = read_head(model)
    slope, offset = export.calibration.slope, export.calibration.offset
    head = {f"{HEAD}.{part}": value for part, value in trained.items()} | {
        "classifier.weight": torch.tensor([[0.0, 0.0], [-slope, slope]]),
        "classifier.bias": torch.tensor([0.0, offset]),
    }
    if kind == "fbank":
        save_file(head, export.folder / "model.safetensors")
        shutil.copyfile(fbank_options, export.folder / FBANK_OPTIONS)
        return None
    encoder = Encoder(model, choose_device("fp32", 0))
    encoder.save(
        export.folder,
        head,
        classifier_proj_size=2,
        use_weighted_layer_sum=False,
        id2label={"0": "non-toxic", "1": "toxic"},
        label2id={"non-toxic": 0, "toxic": 1},
    )
    return encoder


def add_onnx(export: Export, encoder: Encoder, dump: Path, dev: Scored) -> float | None:
    """Write the graph, and its int8 form if that is as good. Returns the macro-F1 that int8 costs on dev."""
    from detoxy.export.onnx_model import MOST_BYTES, run_onnx, write_int8, write_onnx

    if (export.folder / "model.safetensors").stat().st_size > MOST_BYTES:
        log.warning("No ONNX graph is written, since the model is larger than one file can hold")
        return None
    full, small = export.folder / ONNX, export.folder / ONNX_INT8
    by_id = {clip.id: clip for clip in read_index(dump)}
    clips, expected = [by_id[key] for key in dev.ids], export.calibration(dev.scores)
    write_onnx(export.folder, encoder.cnn, full)
    checked = [clip.read() for clip in clips[:_CLIPS_CHECKED]]
    exact = export.calibration(list(map(SpeechScorer(export, encoder.cnn.device), checked)))
    if (error := np.abs(exact - run_onnx(full, checked)).max()) > _TOLERANCE:
        raise UserError(
            f"the ONNX graph of {export.name} is off by {error:.3f} on dev; export without it, "
            "with --overrides export.onnx=false"
        )
    write_int8(full, small)
    in_int8 = np.array(run_onnx(small, (clip.read() for clip in progress(clips, "int8 on dev", len(clips)))))
    cost = macro_f1(dev.labels, expected > export.threshold) - macro_f1(
        dev.labels, in_int8 > export.threshold
    )
    if cost >= MOST_INT8_COST:
        small.unlink()
    return cost
