"""Waveform effects that simulate variation in speaking rate, room and microphone."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from slu.runtime.types import SAMPLE_RATE, Decibels, Waveform

Frequencies = NDArray[np.float32]  # in Hz
FrequencyResponse = Callable[[Frequencies], NDArray[np.floating]]  # returns an amplitude gain for each frequency

FFT_BLOCK_SIZE = 4096
MAX_REVERB_TAIL_SAMPLES = SAMPLE_RATE // 4
BAND_LIMIT_PROBABILITY = 0.25
FILTER_KNOTS_HZ = (0, 80, 200, 500, 1000, 2000, 3000, 4500, 6000, 8000)
FILTER_GAIN_STD: Decibels = 4


def change_speed(waveform: Waveform, factor: float) -> Waveform:
    """Resample by linear interpolation, which multiplies speed, pitch and formant frequencies by `factor`."""
    positions = np.arange(0, len(waveform) - 1, factor)
    left_indices = np.minimum(positions.astype(np.intp), len(waveform) - 2)
    left_samples, right_samples = waveform[left_indices], waveform[1:][left_indices]
    return left_samples + (positions - left_indices).astype(np.float32) * (right_samples - left_samples)


def shape_spectrum(waveform: Waveform, frequency_response: FrequencyResponse) -> Waveform:
    """Apply a zero-phase filter with the given `frequency_response`."""
    fft_size = _compute_fft_size(len(waveform))
    frequencies = fft.rfftfreq(fft_size, 1 / SAMPLE_RATE).astype(np.float32)
    spectrum = fft.rfft(waveform, fft_size) * frequency_response(frequencies).astype(np.float32)
    return np.asarray(fft.irfft(spectrum, fft_size)[: len(waveform)], np.float32)


def apply_reverb(waveform: Waveform, impulse_response: Waveform) -> Waveform:
    """Convolve with `impulse_response`, after removing its initial delay and normalizing its energy.

    The result is up to `MAX_REVERB_TAIL_SAMPLES` longer than `waveform`.
    """
    magnitudes = np.abs(impulse_response)
    onset_index = np.argmax(magnitudes > magnitudes.max() / 10)
    kernel = impulse_response[onset_index:] / np.linalg.norm(impulse_response)
    fft_size = _compute_fft_size(len(waveform) + len(kernel))
    convolved = fft.irfft(fft.rfft(waveform, fft_size) * fft.rfft(kernel, fft_size), fft_size)
    tail_samples = min(len(kernel) // 3, MAX_REVERB_TAIL_SAMPLES)
    return np.asarray(convolved[: len(waveform) + tail_samples], np.float32)


def apply_random_filter(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Filter with a random smooth frequency response."""
    return shape_spectrum(waveform, _sample_smooth_response(rng))


def apply_equalizer(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Simulate a microphone's frequency response, sometimes band-limited as narrowly as telephone audio."""
    smooth_response = _sample_smooth_response(rng)
    low_cutoff_hz, high_cutoff_hz = 1.0, float(SAMPLE_RATE)
    if rng.random() < BAND_LIMIT_PROBABILITY:
        low_cutoff_hz = rng.uniform(50, 350)
        high_cutoff_hz = rng.choice([3400, 3900, rng.uniform(4000, 7500)])

    def compute_gains(frequencies: Frequencies) -> NDArray[np.floating]:
        high_pass = np.clip(frequencies / low_cutoff_hz, 0, 1) ** 2
        low_pass = np.clip((high_cutoff_hz + 200 - frequencies) / 300, 0, 1) ** 2
        return np.asarray(smooth_response(frequencies) * (high_pass * low_pass))

    return shape_spectrum(waveform, compute_gains)


def apply_clipping(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Clip at 10% to 70% of the peak amplitude, as excessive microphone gain does."""
    threshold = np.abs(waveform).max() * np.float32(rng.uniform(0.1, 0.7))
    return np.clip(waveform, -threshold, threshold)


def reduce_bit_depth(waveform: Waveform, rng: np.random.Generator) -> Waveform:
    """Quantize to 4 to 8 bits below the peak, as in a very quiet or 8-bit recording. Low-level samples become zero."""
    step_size = max(float(np.abs(waveform).max()), 1e-12) * 2 ** -rng.uniform(4, 8)
    return np.asarray(np.round(waveform / step_size) * step_size, np.float32)


def _compute_fft_size(sample_count: int) -> int:
    """Round `sample_count` up to one of a few fast sizes, so that FFT plans are reused."""
    return int(fft.next_fast_len(math.ceil(sample_count / FFT_BLOCK_SIZE))) * FFT_BLOCK_SIZE


def _sample_smooth_response(rng: np.random.Generator) -> FrequencyResponse:
    gains = 10 ** (rng.normal(0, FILTER_GAIN_STD, len(FILTER_KNOTS_HZ)) / 20)
    return lambda frequencies: np.interp(frequencies, FILTER_KNOTS_HZ, gains)
