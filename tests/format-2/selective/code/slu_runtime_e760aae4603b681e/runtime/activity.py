"""Whether each 32 ms of a stream is speech, by Silero VAD, and how loud."""

import math
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from .decode import Decibels
from .graph import session
from .samples import SAMPLE_RATE, Waveform

FRAME, OVERLAP = 512, 64  # samples
FRAME_SECONDS = FRAME / SAMPLE_RATE
SPEECH_FROM, SPEECH_UNTIL = 0.5, 0.3  # probabilities
NO_SPEECH = -math.inf
GRAPH_FILE = "silero_vad_16k_sequence.onnx"


def graph_file() -> Path:
    """A stored model has a copy beside this module, since Silero's own package needs torch."""
    if (beside := Path(__file__).with_name(GRAPH_FILE)).exists():
        return beside
    return Path(str(distribution("silero-vad").locate_file(f"silero_vad/data/{GRAPH_FILE}")))


@cache
def _detector() -> InferenceSession:
    return session(graph_file().read_bytes())


def decibels(samples: Waveform) -> Decibels:
    """Their level, against full scale."""
    return 10 * math.log10(float(samples.var()) + 1e-12)


class Activity:
    """For one stream."""

    def __init__(self) -> None:
        self._detector, self._window = _detector(), np.zeros((1, OVERLAP + FRAME), np.float32)
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._speech = False

    def level(self, frame: Waveform) -> Decibels:
        """That of the next frame, or `NO_SPEECH`."""
        self._window[0, :OVERLAP], self._window[0, OVERLAP:] = self._window[0, -OVERLAP:], frame
        inputs = {"input": self._window, "h": self._state[0], "c": self._state[1]}
        chances, *self._state = self._detector.run(None, inputs)
        self._speech = chances[0] >= (SPEECH_UNTIL if self._speech else SPEECH_FROM)
        return decibels(frame) if self._speech else NO_SPEECH
