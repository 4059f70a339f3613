"""Mixing of speech and noise at an exact signal-to-noise ratio (SNR)."""

import numpy as np

from slu.runtime.types import Decibels, Waveform

NOISE_ONLY_POWER = 0.05**2  # -26 dBFS


def compute_power(waveform: Waveform) -> float:
    """Return the mean square of the samples."""
    return float(np.square(waveform).mean())


def sample_excerpt(noise: Waveform, sample_count: int, rng: np.random.Generator) -> Waveform:
    """Return `sample_count` samples of `noise` from a random offset, wrapping around as needed."""
    start = rng.integers(len(noise))
    head = noise[start : start + sample_count]
    return np.concatenate([head, np.resize(noise[:sample_count], sample_count - len(head))])


def scale_to_snr(noise: Waveform, speech: Waveform, snr: Decibels) -> Waveform:
    """Return `noise` scaled to `snr` below the power of `speech`, or to `NOISE_ONLY_POWER` if `speech` is all zeros."""
    target_power = compute_power(speech) / 10 ** (snr / 10) or NOISE_ONLY_POWER
    return noise * np.float32(np.sqrt(target_power / max(compute_power(noise), 1e-20)))


def mix_at_snr(speech: Waveform, noise: Waveform, snr: Decibels, speech_offset: int = 0) -> Waveform:
    """Add `speech`, starting at sample `speech_offset`, to scaled `noise`, which must be long enough to contain it.

    `snr` is the mean power of the unpadded speech over the mean power of the added noise. If `speech` is all zeros,
    the result is noise at -26 dBFS.
    """
    mixture = scale_to_snr(noise, speech, snr)
    mixture[speech_offset : speech_offset + len(speech)] += speech
    return mixture
