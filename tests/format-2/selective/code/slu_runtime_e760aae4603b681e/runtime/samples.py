"""From arrays of any type, rate and channels to mono float32 at 16 kHz."""

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from .errors import AudioError

Waveform = NDArray[np.float32]
Channels = NDArray[np.float32]  # (samples, channels)

SAMPLE_RATE = 16_000
LEAST_RATE, MOST_RATE, MOST_CHANNELS = 4000, 384_000, 16


def require_format(rate: float, channels: int) -> None:
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise AudioError("unreadable", f"the sample rate is outside the limits of {LEAST_RATE} to {MOST_RATE} Hz")
    if not 1 <= channels <= MOST_CHANNELS:
        raise AudioError("unreadable", f"there are {channels} channels, and the limit is {MOST_CHANNELS}")


def as_channels(samples: ArrayLike) -> Channels:
    """From (samples,) or (samples, channels). Integers of 8 to 32 bits are scaled by their type's range."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize < 8)):
        raise AudioError(
            "unreadable", "expected an array (samples,) or (samples, channels), of floats or of 8 to 32-bit integers"
        )
    if array.ndim == 2 and array.shape[1] > MOST_CHANNELS:
        raise AudioError("unreadable", f"expected (samples, channels), not {array.shape}; transpose the array")
    floats = array.astype(np.float32, copy=False)
    if array.dtype.kind != "f":
        floats = floats / np.float32(2 ** (8 * array.itemsize - 1)) - (array.dtype.kind == "u")
    if not np.isfinite(floats).all():
        raise AudioError("unreadable", "the samples include NaN or infinity")
    return floats if array.ndim == 2 else floats[:, None]


class Pcm:
    """Little-endian integers of `width` bytes, which are unsigned if that is 1, as in WAV. Pieces may end anywhere."""

    def __init__(self, width: int = 2, channels: int = 1) -> None:
        self._width, self._channels, self._spare = width, channels, b""

    def __call__(self, piece: bytes) -> NDArray[np.integer]:
        """The (samples, channels) that are now whole."""
        data = self._spare + piece
        whole = len(data) - len(data) % (self._width * self._channels)
        octets, self._spare = np.frombuffer(data, np.uint8, whole), data[whole:]
        if self._width == 3:
            return np.pad(octets.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").reshape(-1, self._channels)
        return octets.view("u1" if self._width == 1 else f"<i{self._width}").reshape(-1, self._channels)


class Resampler:
    """To 16 kHz, a piece at a time. The result does not depend on where the pieces are cut."""

    def __init__(self, rate: float, channels: int) -> None:
        require_format(rate, channels)
        self._channels = channels
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, channels)

    def __call__(self, samples: Channels) -> Channels:
        if samples.shape[1] != self._channels:
            raise AudioError("unreadable", f"the channels changed from {self._channels} to {samples.shape[1]}")
        return self._stream.resample_chunk(np.ascontiguousarray(samples)) if self._stream else samples

    def rest(self) -> Channels:
        """What the filter still holds at the end."""
        nothing = np.zeros((0, self._channels), np.float32)
        return self._stream.resample_chunk(nothing, last=True) if self._stream else nothing


def mono(channels: Channels) -> Waveform:
    """Their mean, or the loudest channel where they cancel each other."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    mean, powers = channels.mean(1, dtype=np.float32), channels.var(0, dtype=np.float64)
    cancelled = mean.var(dtype=np.float64) < powers.sum() / len(powers) ** 2 / 2  # Half that of unrelated channels.
    return np.ascontiguousarray(channels[:, powers.argmax()] if cancelled else mean)
