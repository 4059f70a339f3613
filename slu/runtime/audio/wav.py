"""WAV encoding."""

import io
import wave

import numpy as np

from ..types import SAMPLE_RATE, Waveform

INT16_SCALE = 2**15


def encode_wav(waveform: Waveform) -> bytes:
    """Return `waveform` as a 16-bit PCM WAV file, attenuated only if it would clip. 16-bit samples are kept exactly."""
    samples = np.round(waveform * (INT16_SCALE / max(1.0, float(np.abs(waveform).max()))))
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
        file.writeframes(samples.clip(max=INT16_SCALE - 1).astype(np.int16).tobytes())
    return stream.getvalue()
