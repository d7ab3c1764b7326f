"""An exported end-to-end model as an ONNX graph, from raw samples to the calibrated scores."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from numpy.typing import NDArray
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.detection.calibration import MOST_LOG_ODDS
from detoxy.detection.exported import Export
from detoxy.models.device import choose_device
from detoxy.models.losses import to_probabilities
from detoxy.models.wav2vec_encoder import Wav2VecEncoder


class _Graph(nn.Module):
    def __init__(self, export: Export) -> None:
        super().__init__()
        cnn = Wav2VecEncoder(export.folder, choose_device("fp32", 0), layer=1).cnn
        self.normalise, self.field, self.categories = cnn.normalise, cnn.field, export.categories
        self.model = transformers.AutoModelForAudioClassification.from_pretrained(
            export.folder, attn_implementation="eager", trust_remote_code=False
        )
        # The trained layer's logits are what goes into the calibration.
        self.trained: list[Tensor] = []
        self.model.classifier.register_forward_pre_hook(lambda _, inputs: self.trained.append(inputs[0]))

    def _categories(self, logits: Tensor) -> Tensor:
        raw = to_probabilities(logits, list(self.categories))[0, 1:]
        odds = (raw.log() - (1 - raw).log()).clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        lines = [each.calibration for each in self.categories.values()]
        slopes, offsets = torch.tensor([[line.slope, line.offset] for line in lines]).unbind(1)
        return (slopes * odds + offsets).sigmoid()

    def forward(self, samples: Tensor) -> tuple[Tensor, ...]:
        if self.normalise:
            centred = samples - samples.mean()
            samples = centred / (centred.square().mean() + 1e-7).sqrt()
        # Under tracing a size is a tensor, so this holds for every length.
        length = torch.as_tensor(samples.size(0)).clamp_min(self.field)
        logits: Tensor = self.model(functional.pad(samples, (0, self.field))[:length][None]).logits
        score, trained = logits.softmax(1)[0, 1], self.trained.pop()
        return (score, self._categories(trained)) if self.categories else (score,)


def write_onnx(export: Export, path: Path) -> None:
    # The tracer warns of every test on a shape. The caller checks the graph on clips of other lengths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Graph(export).eval(),
            (torch.zeros(SAMPLE_RATE),),
            path,
            input_names=["samples"],
            output_names=["score", "categories"] if export.categories else ["score"],
            dynamic_axes={"samples": {0: "time"}},
            opset_version=17,
            dynamo=False,
        )


def write_int8(source: Path, path: Path) -> None:
    """Only the matrix products: the CNN is too inexact in int8. Seven bits cannot overflow without VNNI."""
    quantize_dynamic(
        source,
        path,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
    )


def run_onnx(path: Path, clips: Iterable[Samples]) -> NDArray[np.float64]:
    """A row for each clip: its score, then each category's."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return np.array([np.hstack(session.run(None, {"samples": samples})) for samples in clips], np.float64)
