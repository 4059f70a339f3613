"""Finding the part of a waveform that has sound in it."""

import numpy as np
from numpy.typing import NDArray

from .decode import SAMPLE_RATE, AudioError, Decibels, Waveform

FRAME = SAMPLE_RATE // 100
SILENCE_BELOW_PEAK: Decibels = 45.0
MARGIN_FRAMES = 12
LEAST_SAMPLES = SAMPLE_RATE // 20
LEAST_SWING = 1e-4


def loud_frames(waveform: Waveform, below_peak: Decibels) -> NDArray[np.intp]:
    """Indices of the 10 ms frames that come within `below_peak` of the loudest."""
    energy = np.add.reduceat(np.square(waveform), np.arange(0, len(waveform), FRAME))
    return np.flatnonzero(energy >= energy.max() * 10 ** (-below_peak / 10))


def trim(waveform: Waveform, below_peak: Decibels = SILENCE_BELOW_PEAK, margin: int = MARGIN_FRAMES) -> Waveform:
    """Remove the offset and the silence at both ends, and scale the peak to 1.

    Exact zeros go first, so a clip padded with them gives the very same samples as the bare clip.
    """
    sounding = waveform != 0
    waveform = waveform[sounding.argmax() : len(waveform) - sounding[::-1].argmax()]
    waveform = waveform - np.float32(waveform.mean(dtype=np.float64))
    waveform = waveform / max(np.abs(waveform).max(), np.float32(1e-12))
    loud = loud_frames(waveform, below_peak)
    return waveform[max(loud[0] - margin, 0) * FRAME : (loud[-1] + 1 + margin) * FRAME]


def require_sound(waveform: Waveform) -> Waveform:
    """Refuse what is too faint or too brief to hold a word."""
    if float(waveform.max()) - float(waveform.min()) < LEAST_SWING:
        raise AudioError("no_speech", "the clip is silent")
    if np.count_nonzero(waveform) < LEAST_SAMPLES:
        raise AudioError("no_speech", "the clip has less than 50 ms of sound")
    return waveform


def without_gaps(noise: Waveform) -> Waveform:
    """Drop digital silence wherever it is: an excerpt from it could not be mixed at any SNR."""
    kept = np.zeros(len(noise) // FRAME + 1, bool)
    kept[loud_frames(noise, below_peak=60.0)] = True
    return noise[np.repeat(kept, FRAME)[: len(noise)]]
