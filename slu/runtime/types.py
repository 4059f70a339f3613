"""The units and array types that the whole package shares."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000

Seconds = float
Decibels = float
Floats = NDArray[np.floating]
Waveform = NDArray[np.float32]  # (samples,), at SAMPLE_RATE
Channels = NDArray[np.float32]  # (samples, channels)
