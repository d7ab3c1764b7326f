"""What a telephone line leaves of speech."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.signal import butter, sosfilt

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.decode import resample

_RATE = 8000
_BAND = butter(4, (300, 3400), "bandpass", fs=_RATE, output="sos")


def telephone(stream: Iterable[Samples]) -> Iterator[Samples]:
    """Keep 300 to 3400 Hz. The blocks come and go at 16 kHz."""
    return resample(_filter(resample(stream, SAMPLE_RATE, _RATE)), _RATE, SAMPLE_RATE)


def _filter(stream: Iterable[Samples]) -> Iterator[Samples]:
    state = np.zeros((len(_BAND), 2))
    for block in filter(len, stream):
        filtered, state = sosfilt(_BAND, block, zi=state)
        yield filtered.astype(np.float32)
