"""Room impulse responses, from a statistical model or from the image-source method."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyroomacoustics

from slu.augmentation.effects import apply_random_filter
from slu.runtime.hashing import create_rng
from slu.runtime.types import SAMPLE_RATE, Decibels, Seconds, Waveform

MIN_ROOM_SIZE_METERS = (3.0, 3.0, 2.4)
MAX_ROOM_SIZE_METERS = (7.0, 5.5, 3.0)
MIN_WALL_DISTANCE_METERS = 0.5
SIMULATED_RT60_RANGE: tuple[Seconds, Seconds] = (0.25, 0.6)
MAX_REFLECTION_ORDER = 30


class ReverbRanges(NamedTuple):
    """Parameter ranges for `generate_diffuse_response`.

    `rt60s` bounds the reverberation time. `levels` bounds the reverberant-to-direct energy ratio, which grows with the
    distance from the speaker. `coloured` applies a random filter to the reverberant tail.
    """

    rt60_range: tuple[Seconds, Seconds]
    level_range: tuple[Decibels, Decibels]
    is_colored: bool


NEAR_FIELD = ReverbRanges((0.1, 0.8), (-14, 4), is_colored=False)
NEAR_AND_FAR_FIELD = ReverbRanges((0.2, 1.1), (-8, 16), is_colored=True)


def generate_diffuse_response(ranges: ReverbRanges, rng: np.random.Generator) -> Waveform:
    """Return a unit impulse followed by exponentially decaying noise, with parameters drawn from `ranges`."""
    rt60 = rng.uniform(*ranges.rt60_range)
    times = np.arange(int(0.6 * rt60 * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    noise = rng.standard_normal(len(times), np.float32)
    response = (apply_random_filter(noise, rng) if ranges.is_colored else noise) * 10 ** (-3 * times / rt60)
    pre_delay_samples = rng.integers(20, 200)
    response[:pre_delay_samples] = 0
    response *= 10 ** (rng.uniform(*ranges.level_range) / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(response, np.float32)


@cache
def simulate_room_response(namespace: str, room_index: int) -> Waveform:
    """Simulate a domestic room by the image-source method, with random speaker and microphone positions.

    `namespace` and `room_index` seed the room, so that training and testing can use different rooms.
    """
    rng = create_rng(namespace, room_index)
    room_size = rng.uniform(MIN_ROOM_SIZE_METERS, MAX_ROOM_SIZE_METERS)
    absorption, reflection_order = pyroomacoustics.inverse_sabine(rng.uniform(*SIMULATED_RT60_RANGE), room_size)
    room = pyroomacoustics.ShoeBox(
        room_size,
        SAMPLE_RATE,
        materials=pyroomacoustics.Material(absorption),
        max_order=min(reflection_order, MAX_REFLECTION_ORDER),
    )
    speaker_position, microphone_position = rng.uniform(
        MIN_WALL_DISTANCE_METERS, room_size - MIN_WALL_DISTANCE_METERS, (2, 3)
    )
    room.add_source(speaker_position)
    room.add_microphone(microphone_position)
    room.compute_rir()
    return np.asarray(room.rir[0][0], np.float32)
