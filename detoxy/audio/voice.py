"""Voice activity, by Silero's model."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from detoxy.audio import Samples

# The model's frame is 32 ms, and it hears the end of the one before.
FRAME, _CONTEXT = 512, 64
_STATE = (1, 1, 128)
# The model misses faint speech, so the loudest sample so far is brought to this level, within reason.
_LEVEL, _MOST_GAIN = 0.5, 100


@cache
def _session() -> onnxruntime.InferenceSession:
    # Not through the package's own code: importing that sets PyTorch to one thread.
    model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def _whole_frames(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """The same samples in runs of whole frames, and last what is left over."""
    held = np.zeros(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        if whole := len(held) // FRAME * FRAME:
            yield held[:whole]
            held = held[whole:]
    if len(held):
        yield held


def voice_activity(blocks: Iterable[Samples]) -> Iterator[tuple[Samples, NDArray[np.float32]]]:
    """Runs of the samples, each with the probability of speech in each of its frames."""
    hidden = cell = np.zeros(_STATE, np.float32)
    before, peak = np.zeros(_CONTEXT, np.float32), np.float32(_LEVEL / _MOST_GAIN)
    for run in _whole_frames(blocks):
        joined = np.concatenate([before, run, np.zeros(-len(run) % FRAME, np.float32)])
        frames = np.lib.stride_tricks.sliding_window_view(joined, _CONTEXT + FRAME)[::FRAME]
        peaks = np.maximum.accumulate(np.maximum(np.abs(frames).max(1), peak))
        inputs = {"input": frames * (_LEVEL / peaks)[:, None], "h": hidden, "c": cell}
        chances, hidden, cell = _session().run(["speech_probs", "hn", "cn"], inputs)
        before, peak = joined[-_CONTEXT:], peaks[-1]
        yield run, chances.reshape(-1)
