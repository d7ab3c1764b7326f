"""Decoding and resampling. Everything downstream hears 16 kHz mono float32."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16000

Samples = NDArray[np.float32]
