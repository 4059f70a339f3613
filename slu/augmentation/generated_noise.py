"""Procedurally generated noise, so that training needs no noise recordings. Every signal is 5 s long."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from slu.augmentation.effects import Frequencies, shape_spectrum
from slu.runtime.types import SAMPLE_RATE, Seconds, Waveform

Rng = np.random.Generator
Signal = NDArray[np.floating]

SAMPLE_COUNT = 5 * SAMPLE_RATE
SAMPLE_TIMES = np.arange(SAMPLE_COUNT) / SAMPLE_RATE  # in seconds
END_TIME: Seconds = SAMPLE_TIMES[-1]


def generate_white_noise(rng: Rng) -> Waveform:
    return rng.standard_normal(SAMPLE_COUNT, np.float32)


def generate_colored_noise(rng: Rng) -> Signal:
    """Return room tone: noise with a spectral slope between white and brown, sometimes with mains hum."""
    slope = rng.uniform(0, 1)
    noise = _normalize_std(shape_spectrum(generate_white_noise(rng), lambda frequencies: (frequencies + 30) ** -slope))
    hum_gain = rng.choice([0, 0, 1, 5])
    mains_hz = np.full(SAMPLE_COUNT, rng.choice([50, 60]), np.float64)
    return noise + hum_gain * _generate_harmonics(rng, mains_hz, harmonic_count=6)


def _normalize_std(signal: Signal) -> Signal:
    """Scale `signal` to a standard deviation of 1."""
    return np.asarray(signal / (signal.std() + 1e-12))


def _generate_band_noise(rng: Rng, center_hz: float, octaves: float) -> Signal:
    """Return unit-variance band-pass noise whose amplitude is halved at `octaves` on either side of `center_hz`."""

    def compute_gains(frequencies: Frequencies) -> Signal:
        return 1 / (1 + (np.log2((frequencies + 1) / center_hz) / octaves) ** 4)

    return _normalize_std(shape_spectrum(generate_white_noise(rng), compute_gains))


def _generate_drift(rng: Rng, knots_per_second: float) -> Signal:
    """Return a random piecewise linear curve between 0 and 1."""
    knots = rng.random(int(END_TIME * knots_per_second) + 2)
    return np.interp(SAMPLE_TIMES, np.linspace(0, END_TIME, len(knots)), knots)


def _generate_harmonics(rng: Rng, pitch_hz: Signal, harmonic_count: int) -> Signal:
    """Return a unit-variance tone that follows the per-sample `pitch_hz`, omitting harmonics that would alias."""
    phase = (2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE % (2 * np.pi)).astype(np.float32)
    orders = [order for order in range(1, harmonic_count + 1) if order * pitch_hz.max() < SAMPLE_RATE / 2]
    harmonics = [rng.uniform(0.2, 1) / order**0.7 * np.sin(order * phase) for order in orders]
    return _normalize_std(np.sum(harmonics, axis=0))


def _generate_impact_envelope(rng: Rng, onsets: Signal, decay_time: Seconds) -> Signal:
    """Return an envelope that jumps at each of `onsets`, in seconds, and decays with time constant `decay_time`."""
    onsets = np.sort(np.append(onsets, 0))
    onset_indices = np.searchsorted(onsets, SAMPLE_TIMES, side="right") - 1
    amplitudes = rng.uniform(0.3, 1, len(onsets))
    return np.asarray(amplitudes[onset_indices] * np.exp((onsets[onset_indices] - SAMPLE_TIMES) / decay_time) + 0.005)


def _sample_onsets(rng: Rng, onsets_per_second: float) -> Signal:
    return rng.uniform(0, END_TIME, int(END_TIME * onsets_per_second))


def _generate_washing_machine(rng: Rng) -> Signal:
    water = _generate_band_noise(rng, rng.uniform(400, 1500), octaves=1.8)
    envelope = 1.2 + np.sin(2 * np.pi * rng.uniform(0.5, 3) * SAMPLE_TIMES)
    motor_gain = rng.uniform(0.3, 1.5)
    motor = _generate_harmonics(rng, rng.uniform(45, 130) + 4 * _generate_drift(rng, 1), harmonic_count=8)
    return water * envelope + motor_gain * motor


def _generate_clatter(rng: Rng) -> Signal:
    noise = _generate_band_noise(rng, rng.uniform(1200, 4500), octaves=1.5)
    return noise * _generate_impact_envelope(rng, _sample_onsets(rng, 3), decay_time=rng.uniform(0.03, 0.15))


def _generate_breaking_glass(rng: Rng) -> Signal:
    partials = [np.sin(2 * np.pi * frequency * SAMPLE_TIMES) for frequency in rng.uniform(1500, 7500, 9)]
    carrier = _normalize_std(np.sum(partials, axis=0)) + _generate_band_noise(rng, 4500, octaves=1)
    return carrier * _generate_impact_envelope(rng, _sample_onsets(rng, 5), decay_time=rng.uniform(0.04, 0.2))


def _generate_engine(rng: Rng) -> Signal:
    firing = _generate_harmonics(rng, rng.uniform(20, 90) * (1 + 0.3 * _generate_drift(rng, 0.6)), harmonic_count=24)
    return firing + _generate_band_noise(rng, rng.uniform(80, 400), octaves=2) * (1 + 0.4 * firing)


def _generate_car_horn(rng: Rng) -> Signal:
    pitch_hz = rng.uniform(280, 520) + 3 * _generate_drift(rng, 8)
    low_tone = _generate_harmonics(rng, pitch_hz, harmonic_count=12)
    high_tone = _generate_harmonics(rng, pitch_hz * rng.uniform(1.15, 1.3), harmonic_count=10)
    gate = np.clip(20 * (_generate_drift(rng, 3) - 0.35), 0, 1)
    return (low_tone + high_tone) * gate + 0.15 * _generate_band_noise(rng, 200, octaves=2)


def _generate_siren(rng: Rng) -> Signal:
    sweep = np.tanh(rng.uniform(1, 5) * np.sin(2 * np.pi * rng.choice([0.25, 0.8, 3.5]) * SAMPLE_TIMES))
    tone = _generate_harmonics(rng, rng.uniform(650, 1100) * (1 + 0.3 * sweep), harmonic_count=5)
    return tone + rng.uniform(0.1, 0.6) * _generate_band_noise(rng, 300, octaves=2)


def _generate_wind(rng: Rng) -> Signal:
    narrowband = _generate_band_noise(rng, rng.uniform(350, 1100), octaves=0.3) * _generate_drift(rng, 1)
    broadband = _generate_band_noise(rng, rng.uniform(100, 600), octaves=1.8) * (0.3 + _generate_drift(rng, 1.5))
    return broadband + rng.uniform(0, 1) * narrowband


def _generate_rain(rng: Rng) -> Signal:
    drops = generate_white_noise(rng) * _generate_impact_envelope(rng, _sample_onsets(rng, 60), decay_time=0.003)
    return _generate_band_noise(rng, rng.uniform(1200, 4000), octaves=2.5) + rng.uniform(1, 6) * drops


def _generate_birdsong(rng: Rng) -> Signal:
    pitch_hz = rng.uniform(1800, 4000) + 2000 * _generate_drift(rng, rng.uniform(10, 40))
    tone = _generate_harmonics(rng, pitch_hz, harmonic_count=2)
    gate = np.clip(_generate_drift(rng, 14) - 0.5, 0, 1)
    return tone * gate + 0.03 * _generate_band_noise(rng, 500, octaves=2.5)


def _generate_clock_ticks(rng: Rng) -> Signal:
    onsets = np.arange(0, END_TIME, rng.choice([0.25, 0.5, 1.0]))
    envelope = _generate_impact_envelope(rng, onsets, decay_time=rng.uniform(0.008, 0.03))
    return _generate_band_noise(rng, rng.uniform(1000, 4500), octaves=1.2) * envelope


def _generate_keyboard_typing(rng: Rng) -> Signal:
    noise = _generate_band_noise(rng, rng.uniform(800, 3500), octaves=2)
    return noise * _generate_impact_envelope(rng, _sample_onsets(rng, rng.uniform(6, 16)), decay_time=0.012)


def _generate_vacuum_cleaner(rng: Rng) -> Signal:
    motor = _generate_harmonics(rng, rng.uniform(180, 600) + 6 * _generate_drift(rng, 2), harmonic_count=14)
    return _generate_band_noise(rng, rng.uniform(700, 2500), octaves=2.2) + rng.uniform(0.2, 0.8) * motor


# Keyed by environment, and then by ESC-50 category name.
NOISE_GENERATORS: dict[str, dict[str, Callable[[Rng], Signal]]] = {
    "kitchen": {
        "washing_machine": _generate_washing_machine,
        "can_opening": _generate_clatter,
        "glass_breaking": _generate_breaking_glass,
    },
    "car": {"engine": _generate_engine, "car_horn": _generate_car_horn, "siren": _generate_siren},
    "outdoor": {"wind": _generate_wind, "rain": _generate_rain, "chirping_birds": _generate_birdsong},
    "living_room": {
        "clock_tick": _generate_clock_ticks,
        "keyboard_typing": _generate_keyboard_typing,
        "vacuum_cleaner": _generate_vacuum_cleaner,
    },
}
