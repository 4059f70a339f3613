"""Decoding any audio file or array to mono float32 at 16 kHz."""

import io
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import AudioError, UserError
from ..types import SAMPLE_RATE, Channels, Seconds, Waveform
from .resampling import Resampler, to_channels, to_mono, validate_format

MAX_SECONDS: Seconds = 30.0
MAX_BYTES = 32 * 2**20
CODEC_PADDING: Seconds = 0.15
TOO_LONG_MESSAGE = f"the clip is longer than the limit of {MAX_SECONDS:g} s"
OGG_HEADER_BYTES = 27


def decode_audio(data: bytes) -> Waveform:
    """Decode the whole file `data`, of at most `MAX_SECONDS`, or raise `AudioError` with the cause."""
    from . import containers

    if len(data) > MAX_BYTES:
        raise AudioError("too_long", f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    if not data:
        raise AudioError("unreadable", "the file is empty")
    with containers.open_container(io.BytesIO(data)) as container:
        waveform = _join_blocks(_resample_blocks(containers.read_blocks(container)), MAX_SECONDS + CODEC_PADDING)
        declared_duration = containers.get_declared_duration(container, data)
    duration = len(waveform) / SAMPLE_RATE
    if duration > MAX_SECONDS + CODEC_PADDING:
        raise AudioError("too_long", TOO_LONG_MESSAGE)
    if _is_truncated(data) or duration + CODEC_PADDING < declared_duration:
        raise AudioError("unreadable", f"the file is truncated: it ends after {duration:.2f} s")
    return waveform


def decode_array(samples: ArrayLike, sample_rate: float) -> Waveform:
    """Convert (samples,) or (samples, channels) under the same limits as `decode_audio`."""
    channels = to_channels(samples)
    validate_format(sample_rate, channels.shape[1])
    if len(channels) > (MAX_SECONDS + CODEC_PADDING) * sample_rate:
        raise AudioError("too_long", TOO_LONG_MESSAGE)
    return _join_blocks(_resample_blocks([(channels, sample_rate)]), MAX_SECONDS + CODEC_PADDING)


def decode_stream(path: Path) -> Generator[Channels]:
    """Yield a recording of any length in blocks of about one second, without mixing its channels."""
    try:
        yield from _read_file(path)
    except AudioError as error:
        raise UserError(f"{path}: {error}") from error


def decode_head(path: Path, max_duration: Seconds) -> Waveform:
    """Decode about the first `max_duration` of a recording of any length."""
    return _join_blocks(_read_file(path), max_duration)


def _read_file(path: Path) -> Iterator[Channels]:
    from . import containers

    with path.open("rb") as stream, containers.open_container(stream) as container:
        yield from _resample_blocks(containers.read_blocks(container))


def _resample_blocks(blocks: Iterable[tuple[NDArray, float]]) -> Iterator[Channels]:
    resampler = None
    for block, sample_rate in blocks:
        resampler = resampler or Resampler(sample_rate, block.shape[1])
        yield resampler(to_channels(block))
    if resampler:
        yield resampler.flush()


def _join_blocks(blocks: Iterable[Channels], max_duration: Seconds) -> Waveform:
    """Concatenate `blocks` as mono, stopping at the first block that ends after `max_duration`."""
    collected, sample_count = [], 0
    for block in blocks:
        collected.append(block)
        sample_count += len(block)
        if sample_count > max_duration * SAMPLE_RATE:
            break
    if not sample_count:
        raise AudioError("unreadable", "the audio holds no samples")
    return to_mono(np.concatenate(collected))


def _is_truncated(data: bytes) -> bool:
    """Check the size fields of WAV and Ogg, whose duration FFmpeg derives from the bytes that are present."""
    if data.startswith(b"OggS"):
        page = data[data.rfind(b"OggS\0") :]
        if len(page) < OGG_HEADER_BYTES:
            return True
        body_start = OGG_HEADER_BYTES + page[OGG_HEADER_BYTES - 1]
        return len(page) < body_start + sum(page[OGG_HEADER_BYTES:body_start])
    # A recorder that writes to a pipe declares a huge size, which does not indicate truncation.
    return data.startswith(b"RIFF") and len(data) + 64 < int.from_bytes(data[4:8], "little") < 2**30
