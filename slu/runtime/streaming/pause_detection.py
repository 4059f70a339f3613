"""Finding the pauses in a stream whose end someone else decides."""

import math

import numpy as np

from ..audio.silence import SilenceConfig
from ..audio.vad import FRAME_SAMPLES, VoiceActivityDetector, compute_level_db
from ..types import Decibels, Waveform
from .config import EndpointingConfig

MAX_RISE_IN_PAUSE: Decibels = 4.0  # over the pause's quietest frame


class PauseDetector:
    """A pause has neither speech nor any other sound, since the VAD misses a faint word that follows a loud one.

    `speech_frame_count` counts the frames of certain speech, and `frames_since_speech` starts at the last frame that
    may have had any.
    """

    def __init__(self, config: EndpointingConfig, silence: SilenceConfig) -> None:
        self._config, self._vad, self._remainder = config, VoiceActivityDetector(), np.zeros(0, np.float32)
        self._trimmed_below_peak = silence.below_peak_db
        self._peak, self._noise_floor = -math.inf, math.inf
        self._frames_since_sound = 0
        self.speech_frame_count = self.frames_since_speech = 0
        self.has_speech = self.has_new_sound = False

    @property
    def is_paused(self) -> bool:
        return self.has_speech and self._frames_since_sound >= self._config.pause_frames

    def add_samples(self, samples: Waveform) -> None:
        """Process `samples`, and set `has_new_sound` to whether they interrupt the pause."""
        samples = np.concatenate([self._remainder, samples])
        end = len(samples) - len(samples) % FRAME_SAMPLES
        self._remainder, self.has_new_sound = samples[end:], False
        for frame in samples[:end].reshape(-1, FRAME_SAMPLES):
            self._add_frame(frame)

    def _add_frame(self, frame: Waveform) -> None:
        probability = self._vad.compute_speech_probability(frame)
        is_speech = probability >= self._config.speech_offset_probability
        self.has_speech |= is_speech
        self.speech_frame_count += probability >= self._config.speech_onset_probability
        self.frames_since_speech = 0 if is_speech else self.frames_since_speech + 1

        level = compute_level_db(frame)
        self._peak = max(self._peak, level)
        emphasized_level = compute_level_db(np.diff(frame))  # Low-frequency noise varies most from frame to frame.
        is_audible = level > self._peak - self._trimmed_below_peak
        if is_speech or (is_audible and emphasized_level > self._noise_floor + MAX_RISE_IN_PAUSE):
            self._frames_since_sound, self._noise_floor, self.has_new_sound = 0, math.inf, True
        else:
            self._frames_since_sound += 1
            self._noise_floor = min(self._noise_floor, emphasized_level)
