"""Decoding and resampling. Everything downstream gets 16 kHz mono float32."""

import numpy as np
from numpy.typing import NDArray

from detoxy.errors import UserError

SAMPLE_RATE = 16000

Samples = NDArray[np.float32]


class MissingProgram(UserError):
    """The fault is the machine's and not the recording's, so it is no reason to leave a clip out."""
