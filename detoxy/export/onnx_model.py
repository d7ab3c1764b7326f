"""An exported end-to-end model as an ONNX graph, from raw samples to the calibrated score."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.models.layers.cnn import Cnn

# A single ONNX file holds less than 2 GiB.
MOST_BYTES = 2 * 10**9


class _Graph(nn.Module):
    def __init__(self, folder: Path, cnn: Cnn) -> None:
        super().__init__()
        self.model = transformers.AutoModelForAudioClassification.from_pretrained(
            folder, attn_implementation="eager"
        )
        self.normalise, self.field = cnn.normalise, cnn.field

    def forward(self, samples: Tensor) -> Tensor:
        if self.normalise:
            centred = samples - samples.mean()
            samples = centred / (centred.square().mean() + 1e-7).sqrt()
        # Under tracing a size is a tensor, so this holds for every length.
        length = torch.as_tensor(samples.size(0)).clamp_min(self.field)
        logits: Tensor = self.model(functional.pad(samples, (0, self.field))[:length][None]).logits
        return logits.softmax(1)[0, 1]


def write_onnx(folder: Path, cnn: Cnn, path: Path) -> None:
    # The tracer warns of every test on a shape. The caller checks the graph on clips of other lengths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Graph(folder, cnn).eval(),
            (torch.zeros(SAMPLE_RATE),),
            path,
            input_names=["samples"],
            output_names=["score"],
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


def run_onnx(path: Path, clips: Iterable[Samples]) -> list[float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return [float(session.run(None, {"samples": samples})[0]) for samples in clips]
