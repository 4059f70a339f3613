"""Audio from a microphone, through miniaudio."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any, NamedTuple

import miniaudio
import numpy as np

from ..runtime.decode import Seconds
from ..runtime.errors import UserError
from ..runtime.samples import Waveform

RATE = 48_000  # That of most microphones, so that the only resampling is our own.
FLOATS = miniaudio.SampleFormat.FLOAT32
PERIOD: Seconds = 0.032
MOST_WAITING: Seconds = 5.0  # An answer any later would do more harm than none.
STALLED: Seconds = 1.0
GONE: Seconds = 3.0
# Left to itself, miniaudio would fall back on a device that records silence.
BACKENDS = [backend for backend in miniaudio.Backend if backend.name not in ("NULL", "CUSTOM")]
NONE_FOUND = "no microphone was found. Plug one in, and check that this user may use it (on Linux, the audio group)"


class Chunk(NamedTuple):
    """`lost` is how much audio is missing just before it."""

    samples: Waveform
    lost: Seconds = 0.0


def microphones() -> list[dict[str, Any]]:
    try:
        found = miniaudio.Devices(BACKENDS).get_captures()
    except miniaudio.MiniaudioError as error:
        raise UserError(NONE_FOUND) from error
    if not found:
        raise UserError(NONE_FOUND)
    return found


def numbered(found: list[dict[str, Any]]) -> str:
    return "\n".join(f"{number}: {one['name']}" for number, one in enumerate(found, 1))


def choose(wanted: str) -> dict[str, Any]:
    """By its number in `microphones`, from 1, or by its name or a part of that."""
    found = microphones()
    if wanted.isdecimal():
        matches = [one for number, one in enumerate(found, 1) if number == int(wanted)]
    else:
        named = [one for one in found if wanted.casefold() in one["name"].casefold()]
        matches = [one for one in named if one["name"] == wanted] or named
    if len(matches) != 1:
        raise UserError(f"{len(matches) or 'no'} microphones match {wanted!r}. These were found:\n{numbered(found)}")
    return matches[0]


class Microphone:
    def __init__(self, wanted: str | None) -> None:
        chosen = choose(wanted) if wanted else {"name": "the default microphone", "id": None}
        self.name = chosen["name"]
        self._waiting: deque[tuple[Seconds, Waveform]] = deque(maxlen=round(MOST_WAITING / PERIOD))
        self._arrived = Event()
        self._id = chosen["id"]

    @contextmanager
    def recording(self) -> Iterator[None]:
        receiver, period = self._receiver(), round(1000 * PERIOD)
        next(receiver)
        try:
            with miniaudio.CaptureDevice(
                FLOATS, 1, RATE, period, self._id, backends=BACKENDS, app_name="slu"
            ) as device:
                device.start(receiver)
                yield
        except miniaudio.MiniaudioError as error:
            cause = f"cannot open {self.name}, which may be in use" if self._id else NONE_FOUND
            raise UserError(f"{cause}. --list-devices shows the choices for --device") from error

    def chunks(self) -> Iterator[Chunk]:
        """While it is recording. Once the reader has fallen too far behind, it goes on from the present."""
        expected = 0.0
        while True:
            start, samples = self._next()
            behind = start - expected > PERIOD / 2
            while behind and self._waiting:
                start, samples = self._waiting.popleft()
            yield Chunk(samples, start - expected if behind else 0.0)
            expected = start + len(samples) / RATE

    def _next(self) -> tuple[Seconds, Waveform]:
        stalls = 0  # Counted, so that a machine which has just woken up gets another chance.
        while not self._waiting:
            stalls += not self._arrived.wait(STALLED)
            self._arrived.clear()
            if stalls * STALLED >= GONE:
                raise UserError(f"{self.name} has stopped sending audio. Was it unplugged?")
        return self._waiting.popleft()

    def _receiver(self) -> Generator[None, Any, None]:
        """It runs on the device's thread, and notes where in the stream each piece starts."""
        position, last = 0.0, None
        while True:
            samples, now = np.frombuffer((yield), np.float32), time.monotonic()
            if last and now - last > STALLED:  # The system will have dropped what we did not collect.
                position += now - last
            self._waiting.append((position, samples))
            position, last = position + len(samples) / RATE, now
            self._arrived.set()
