"""Detecting and trimming silence by frame energy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import AudioError
from ..schema import Count, LevelRange, PositiveCount, Probability
from ..types import SAMPLE_RATE, Decibels, Waveform

FRAME_SAMPLES = SAMPLE_RATE // 100
DIGITAL_SILENCE_BELOW_PEAK: Decibels = 60.0


@dataclass(frozen=True)
class SilenceConfig:
    """What a model trims from both ends of a clip, and what it rejects as silent. Frames are 10 ms."""

    below_peak_db: LevelRange = 45.0
    margin_frames: Count = 12
    min_nonzero_samples: PositiveCount = SAMPLE_RATE // 20
    min_peak_to_peak: Probability = 1e-4  # of full scale
    # Up to this many frames are a click if they exceed all others by `click_range_db`. With 0, nothing is.
    max_click_frames: Count = 8
    click_range_db: LevelRange = 25.0


DEFAULT_SILENCE_CONFIG = SilenceConfig()


def find_loud_frames(waveform: Waveform, below_peak: Decibels) -> NDArray[np.intp]:
    """Return the indices of the 10 ms frames whose energy is within `below_peak` of the highest."""
    energy = _compute_frame_energy(waveform)
    return np.flatnonzero(energy >= energy.max() * 10 ** (-below_peak / 10))


def attenuate_clicks(waveform: Waveform, config: SilenceConfig) -> Waveform:
    """Limit a click to the level of the loudest other frame. It would set the gain, and make quiet speech silence."""
    waveform = _strip_zeros(waveform)  # The frames must not depend on any padding.
    energy = _compute_frame_energy(waveform)
    if len(energy) <= config.max_click_frames:
        return waveform
    max_energy = np.sort(energy)[-config.max_click_frames - 1]
    if not 0 < max_energy < energy.max() * 10 ** (-config.click_range_db / 10):
        return waveform
    gains = np.sqrt(max_energy / np.maximum(energy, max_energy))
    return np.asarray(waveform * np.repeat(gains, FRAME_SAMPLES)[: len(waveform)])


def _strip_zeros(waveform: Waveform) -> Waveform:
    is_nonzero = waveform != 0
    return waveform[is_nonzero.argmax() : len(waveform) - is_nonzero[::-1].argmax()]


def _compute_frame_energy(waveform: Waveform) -> Waveform:
    return np.add.reduceat(np.square(waveform), np.arange(0, len(waveform), FRAME_SAMPLES))


def trim_silence(
    waveform: Waveform, below_peak: Decibels = SilenceConfig.below_peak_db, margin: int = SilenceConfig.margin_frames
) -> Waveform:
    """Remove the DC offset, normalize the peak to 1, and trim both ends to `margin` frames around the loud ones.

    Exact zeros are removed first, so a zero-padded clip gives the same samples as the clip alone.
    """
    waveform = _strip_zeros(waveform)
    waveform = waveform - np.float32(waveform.mean(dtype=np.float64))
    waveform = waveform / max(np.abs(waveform).max(), np.float32(1e-12))
    loud_frames = find_loud_frames(waveform, below_peak)
    return waveform[max(loud_frames[0] - margin, 0) * FRAME_SAMPLES : (loud_frames[-1] + 1 + margin) * FRAME_SAMPLES]


def require_sound(waveform: Waveform, config: SilenceConfig = DEFAULT_SILENCE_CONFIG) -> Waveform:
    """Return `waveform`, or raise `AudioError` if it is too quiet or too short to contain a word."""
    if float(waveform.max()) - float(waveform.min()) < config.min_peak_to_peak:
        raise AudioError("no_speech", "the clip is silent")
    if np.count_nonzero(waveform) < config.min_nonzero_samples:
        milliseconds = 1000 * config.min_nonzero_samples / SAMPLE_RATE
        raise AudioError("no_speech", f"the clip has less than {milliseconds:g} ms of sound")
    return waveform


def remove_digital_silence(noise: Waveform) -> Waveform:
    """Remove silent frames anywhere in `noise`, since an excerpt of them cannot be scaled to an SNR."""
    is_kept = np.zeros(len(noise) // FRAME_SAMPLES + 1, bool)
    is_kept[find_loud_frames(noise, DIGITAL_SILENCE_BELOW_PEAK)] = True
    return noise[np.repeat(is_kept, FRAME_SAMPLES)[: len(noise)]]
