"""Converting samples of any type, rate and channel count to mono float32 at 16 kHz."""

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from ..errors import AudioError
from ..types import SAMPLE_RATE, Channels, Waveform

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE, MAX_CHANNELS = 4000, 384_000, 16


def validate_format(sample_rate: float, channel_count: int) -> None:
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        limits = f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
        raise AudioError("unreadable", f"the sample rate is outside the limits of {limits}: it is {sample_rate} Hz")
    if not 1 <= channel_count <= MAX_CHANNELS:
        raise AudioError("unreadable", f"there are {channel_count} channels, and the limit is {MAX_CHANNELS}")


def to_channels(samples: ArrayLike) -> Channels:
    """Convert (samples,) or (samples, channels) to float32. Integers of 8 to 32 bits are scaled by their range."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize < 8)):
        raise AudioError(
            "unreadable",
            "expected an array (samples,) or (samples, channels), of floats or of 8 to 32-bit integers, "
            f"not {array.shape} of {array.dtype}",
        )
    if array.ndim == 2 and array.shape[1] > MAX_CHANNELS:
        raise AudioError("unreadable", f"expected (samples, channels), not {array.shape}; transpose the array")
    floats = array.astype(np.float32, copy=False)
    if array.dtype.kind != "f":
        floats = floats / np.float32(2 ** (8 * array.itemsize - 1)) - (array.dtype.kind == "u")
    if not np.isfinite(floats).all():
        raise AudioError("unreadable", "the samples include NaN or infinity")
    return floats if array.ndim == 2 else floats[:, None]


class PcmDecoder:
    """Decodes a stream of little-endian integers of `sample_width` bytes. Width 1 is unsigned, as in WAV."""

    def __init__(self, sample_width: int = 2, channel_count: int = 1) -> None:
        self._sample_width, self._channel_count, self._remainder = sample_width, channel_count, b""

    def __call__(self, chunk: bytes) -> NDArray[np.integer]:
        """Return the complete (samples, channels) so far. `chunk` may end inside a sample."""
        data, width = self._remainder + chunk, self._sample_width
        byte_count = len(data) - len(data) % (width * self._channel_count)
        octets, self._remainder = np.frombuffer(data, np.uint8, byte_count), data[byte_count:]
        if width == 3:
            return np.pad(octets.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").reshape(-1, self._channel_count)
        return octets.view("u1" if width == 1 else f"<i{width}").reshape(-1, self._channel_count)


class Resampler:
    """Resamples a stream to 16 kHz. The output does not depend on the chunk boundaries."""

    def __init__(self, sample_rate: float, channel_count: int) -> None:
        validate_format(sample_rate, channel_count)
        self._channel_count = channel_count
        self._stream = (
            None if sample_rate == SAMPLE_RATE else soxr.ResampleStream(sample_rate, SAMPLE_RATE, channel_count)
        )

    def __call__(self, samples: Channels) -> Channels:
        if samples.shape[1] != self._channel_count:
            raise AudioError("unreadable", f"the channels changed from {self._channel_count} to {samples.shape[1]}")
        return self._stream.resample_chunk(np.ascontiguousarray(samples)) if self._stream else samples

    def flush(self) -> Channels:
        """Return the samples that remain in the filter at the end of the stream."""
        empty = np.zeros((0, self._channel_count), np.float32)
        return self._stream.resample_chunk(empty, last=True) if self._stream else empty


def to_mono(channels: Channels) -> Waveform:
    """Return the mean of the channels, or the loudest channel if they cancel each other."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    mean, powers = channels.mean(1, dtype=np.float32), channels.var(0, dtype=np.float64)
    uncorrelated_power = powers.sum() / len(powers) ** 2
    is_cancelled = mean.var(dtype=np.float64) < uncorrelated_power / 2
    return np.ascontiguousarray(channels[:, powers.argmax()] if is_cancelled else mean)
