"""Other people's fast paths, on the CPU, and the machine's own limit."""

import time
import warnings
from typing import Any

import torch

from detoxy.models.device import choose_device
from detoxy.models.hub import locate
from detoxy.models.layers.int8 import Int8Linear
from speed_cases.inputs import WAV2VEC, Inputs, Timing

WHISPER = "openai/whisper-base"


def onnx_int8(given: Inputs, timing: Timing) -> None:
    import onnxruntime
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    from speed_cases.stock import waves

    exact, quantised = given.work / "fp32.onnx", given.work / "int8.onnx"
    model = transformers.Wav2Vec2ForCTC.from_pretrained(locate(WAV2VEC))
    with warnings.catch_warnings(action="ignore"):
        axes = {"wave": {1: "samples"}}
        torch.onnx.export(
            model, (torch.zeros(1, 16000),), exact, input_names=["wave"], dynamic_axes=axes, dynamo=False
        )
    # ONNX Runtime's advice for processors without VNNI is 7-bit weights.
    narrow = not torch.cpu.get_capabilities().get("avx512_vnni")
    quantize_dynamic(exact, quantised, ["MatMul"], per_channel=True, reduce_range=narrow)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(quantised, options)
    processor = transformers.AutoProcessor.from_pretrained(locate(WAV2VEC))
    timing.texts = []
    with timing.clock():
        for wave in waves(given):
            values = processor(wave, sampling_rate=16000, return_tensors="np").input_values
            timing.texts.append(processor.decode(session.run(None, {"wave": values})[0][0].argmax(1)))


def faster_whisper(given: Inputs, timing: Timing) -> None:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel

    from speed_cases.stock import waves

    folder = str(given.work / "whisper")
    TransformersConverter(str(locate(WHISPER)), copy_files=["tokenizer.json"]).convert(folder)
    model = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=torch.get_num_threads())
    timing.texts = []
    with timing.clock():
        for wave in waves(given):
            segments, _ = model.transcribe(wave, "en", beam_size=1, temperature=0, without_timestamps=True)
            timing.texts.append(" ".join(segment.text for segment in segments))


def lhotse_features(given: Inputs, timing: Timing) -> None:
    from lhotse import CutSet, Fbank, FbankConfig, NumpyFilesWriter, Recording

    # One thread, which is what lhotse advises and what a task of stage 2 has.
    torch.set_num_threads(1)
    with timing.clock():
        cuts = CutSet.from_cuts(Recording.from_file(file).to_cut() for file in given.mp3).resample(16000)
        extractor = Fbank(FbankConfig(num_mel_bins=80))
        cuts.compute_and_store_features(
            extractor, given.work / "lhotse", storage_type=NumpyFilesWriter, progress_bar=False
        )


def matmul_peaks() -> dict[str, float]:
    """The best of several large products in each number format that the recipe uses here, in GFLOP/s."""
    device, size = choose_device(), 2048
    matrix = torch.randn(size, size, device=device.where)
    products: dict[str, Any] = {"fp32": lambda: matrix @ matrix}
    if device.dtype == torch.bfloat16:
        halved = matrix.bfloat16()
        products["bf16"] = lambda: halved @ halved
    if device.int8:
        layer, levels = Int8Linear(matrix, matrix[0]), matrix.abs().to(torch.uint8)
        products["int8"] = lambda: layer.multiply(levels)

    def seconds(product: Any) -> float:
        started = time.perf_counter()
        product()[0, 0].item()
        return time.perf_counter() - started

    return {
        name: 2e-9 * size**3 / min(seconds(product) for _ in range(12)) for name, product in products.items()
    }
