"""Capturing a microphone with miniaudio."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any, NamedTuple

import miniaudio
import numpy as np

from ..runtime.errors import UserError
from ..runtime.types import Seconds, Waveform

CAPTURE_RATE = 48_000  # the native rate of most microphones, so that the only resampling is our own
PERIOD: Seconds = 0.032
MAX_BACKLOG: Seconds = 5.0  # A later answer would do more harm than none.
STALL_TIMEOUT: Seconds = 1.0
DISCONNECT_TIMEOUT: Seconds = 3.0
# By default, miniaudio would fall back on a null device that records silence.
BACKENDS = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]
NO_MICROPHONE_MESSAGE = (
    "no microphone was found. Plug one in, and check that this user may use it (on Linux, the audio group)"
)

Device = dict[str, Any]


class Chunk(NamedTuple):
    """`lost_duration` of audio is missing just before `samples`."""

    samples: Waveform
    lost_duration: Seconds = 0.0


class _DeviceLister(miniaudio.Devices):
    def _get_info(self, *_: object) -> dict[str, Any]:
        """Skip the query of a device's formats. It opens the device, and one failure would abort the whole list."""
        return {}


def list_microphones() -> list[Device]:
    try:
        devices = _DeviceLister(BACKENDS).get_captures()
    except miniaudio.MiniaudioError as error:
        raise UserError(NO_MICROPHONE_MESSAGE) from error
    if not devices:
        raise UserError(NO_MICROPHONE_MESSAGE)
    return devices


def format_devices(devices: list[Device]) -> str:
    return "\n".join(f"{number}: {device['name']}" for number, device in enumerate(devices, 1))


def find_microphone(query: str) -> Device:
    """Return the device whose 1-based number, name or part of a name is `query`."""
    devices = list_microphones()
    if query.isdecimal():
        matches = [device for number, device in enumerate(devices, 1) if number == int(query)]
    else:
        partial_matches = [device for device in devices if query.casefold() in device["name"].casefold()]
        matches = [device for device in partial_matches if device["name"] == query] or partial_matches
    if len(matches) != 1:
        count = len(matches) or "no"
        raise UserError(f"{count} microphones match {query!r}. These were found:\n{format_devices(devices)}")
    return matches[0]


class Microphone:
    """The device that matches `query`, or the system's default for None."""

    def __init__(self, query: str | None) -> None:
        device = find_microphone(query) if query else {"name": "the default microphone", "id": None}
        self.name, self._device_id = device["name"], device["id"]
        self._queue: deque[tuple[Seconds, Waveform]] = deque(maxlen=round(MAX_BACKLOG / PERIOD))
        self._has_data = Event()

    @contextmanager
    def start_capture(self) -> Iterator[None]:
        callback, sample_format = self._receive_samples(), miniaudio.SampleFormat.FLOAT32
        next(callback)
        try:
            with miniaudio.CaptureDevice(
                sample_format, 1, CAPTURE_RATE, round(1000 * PERIOD), self._device_id, backends=BACKENDS, app_name="slu"
            ) as device:
                device.start(callback)
                yield
        except miniaudio.MiniaudioError as error:
            cause = f"cannot open {self.name}, which may be in use" if self._device_id else NO_MICROPHONE_MESSAGE
            raise UserError(f"{cause}. --list-devices shows the choices for --device") from error

    def read_chunks(self) -> Iterator[Chunk]:
        """Yield the captured audio. After the queue overflows, skip to the newest chunk."""
        expected_start = 0.0
        while True:
            start, samples = self._wait_for_chunk()
            has_gap = start - expected_start > PERIOD / 2
            while has_gap and self._queue:
                start, samples = self._queue.popleft()
            yield Chunk(samples, start - expected_start if has_gap else 0.0)
            expected_start = start + len(samples) / CAPTURE_RATE

    def _wait_for_chunk(self) -> tuple[Seconds, Waveform]:
        stall_count = 0  # Timeouts are counted, not timed, so that resuming from suspend is not a disconnection.
        while not self._queue:
            stall_count += not self._has_data.wait(STALL_TIMEOUT)
            self._has_data.clear()
            if stall_count * STALL_TIMEOUT >= DISCONNECT_TIMEOUT:
                raise UserError(f"{self.name} has stopped sending audio. Was it unplugged?")
        return self._queue.popleft()

    def _receive_samples(self) -> Generator[None, Any, None]:
        """Queue each period with its position in the stream. This runs on the device's thread."""
        position, previous_time = 0.0, None
        while True:
            samples, now = np.frombuffer((yield), np.float32), time.monotonic()
            if previous_time and now - previous_time > STALL_TIMEOUT:  # The system has dropped the uncollected audio.
                position += now - previous_time
            self._queue.append((position, samples))
            position, previous_time = position + len(samples) / CAPTURE_RATE, now
            self._has_data.set()
