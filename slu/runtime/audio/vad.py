"""Voice activity detection with Silero VAD, in frames of 32 ms."""

import math
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from ..onnx_model import create_session
from ..types import SAMPLE_RATE, Decibels, Seconds, Waveform

FRAME_SAMPLES, CONTEXT_SAMPLES = 512, 64
FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
VAD_MODEL_FILE = "silero_vad_16k_sequence.onnx"


def find_vad_model() -> Path:
    """Return the copy that a stored model bundles beside this module, or else the file in Silero's package."""
    if (bundled := Path(__file__).with_name(VAD_MODEL_FILE)).exists():
        return bundled
    return Path(str(distribution("silero-vad").locate_file(f"silero_vad/data/{VAD_MODEL_FILE}")))


@cache
def _load_session() -> InferenceSession:
    return create_session(find_vad_model().read_bytes())


def to_frames(duration: Seconds) -> int:
    return round(duration / FRAME_SECONDS)


def compute_level_db(samples: Waveform) -> Decibels:
    """Return the power of `samples` relative to full scale."""
    return 10 * math.log10(float(samples.var()) + 1e-12)


class VoiceActivityDetector:
    """Holds the recurrent state for one stream."""

    def __init__(self) -> None:
        self._session, self._window = _load_session(), np.zeros((1, CONTEXT_SAMPLES + FRAME_SAMPLES), np.float32)
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2

    def compute_speech_probability(self, frame: Waveform) -> float:
        """Return the speech probability of the next 512-sample `frame`."""
        self._window[0, :CONTEXT_SAMPLES] = self._window[0, -CONTEXT_SAMPLES:]
        self._window[0, CONTEXT_SAMPLES:] = frame
        inputs = {"input": self._window, "h": self._state[0], "c": self._state[1]}
        probabilities, *self._state = self._session.run(None, inputs)
        return float(probabilities[0].item())
