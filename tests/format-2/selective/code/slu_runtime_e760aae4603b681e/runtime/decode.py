"""The one door through which audio enters: any file or array becomes mono float32 at 16 kHz."""

import io
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import AudioError, UserError
from .samples import SAMPLE_RATE, Channels, Resampler, Waveform, as_channels, mono, require_format

Seconds = float
Decibels = float

MAX_SECONDS: Seconds = 30.0
MAX_BYTES = 32 * 2**20
CODEC_PADDING: Seconds = 0.15
TOO_LONG = f"the clip is longer than the limit of {MAX_SECONDS:g} s"


def decode(data: bytes) -> Waveform:
    """One whole clip of at most `MAX_SECONDS`. Raises `AudioError` with the cause otherwise."""
    from . import containers

    if len(data) > MAX_BYTES:
        raise AudioError("too_long", f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    if not data:
        raise AudioError("unreadable", "the file is empty")
    with containers.opened(io.BytesIO(data)) as container:
        waveform = _joined(_resampled(containers.blocks(container)), MAX_SECONDS + CODEC_PADDING)
        declared = containers.declared_seconds(container)
    seconds = len(waveform) / SAMPLE_RATE
    if seconds > MAX_SECONDS + CODEC_PADDING:
        raise AudioError("too_long", TOO_LONG)
    if _is_cut(data) or seconds + CODEC_PADDING < declared:
        raise AudioError("unreadable", f"the file is truncated: it ends after {seconds:.2f} s")
    return waveform


def decode_array(samples: ArrayLike, rate: float) -> Waveform:
    """The same for a clip that is already samples."""
    channels = as_channels(samples)
    require_format(rate, channels.shape[1])
    if len(channels) > (MAX_SECONDS + CODEC_PADDING) * rate:
        raise AudioError("too_long", TOO_LONG)
    return _joined(_resampled([(channels, rate)]), MAX_SECONDS + CODEC_PADDING)


def decode_stream(path: Path) -> Generator[Channels]:
    """A recording of any length, about a second at a time, with its channels still apart. An error names the file."""
    try:
        yield from _from_file(path)
    except AudioError as error:
        raise UserError(f"{path}: {error}") from error


def decode_start(path: Path, limit: Seconds) -> Waveform:
    """About the first `limit` seconds of a recording of any length."""
    return _joined(_from_file(path), limit)


def _from_file(path: Path) -> Iterator[Channels]:
    from . import containers

    with path.open("rb") as stream, containers.opened(stream) as container:
        yield from _resampled(containers.blocks(container))


def _resampled(blocks: Iterable[tuple[NDArray, float]]) -> Iterator[Channels]:
    resampler = None
    for block, rate in blocks:
        resampler = resampler or Resampler(rate, block.shape[1])
        yield resampler(as_channels(block))
    if resampler:
        yield resampler.rest()


def _joined(blocks: Iterable[Channels], limit: Seconds) -> Waveform:
    """Reads until just past `limit`."""
    pieces, count = [], 0
    for block in blocks:
        pieces.append(block)
        if (count := count + len(block)) > limit * SAMPLE_RATE:
            break
    if not count:
        raise AudioError("unreadable", "the audio holds no samples")
    return mono(np.concatenate(pieces))


def _is_cut(data: bytes) -> bool:
    """FFmpeg takes the length of WAV and Ogg from what is there, so their own size fields are checked here."""
    if data.startswith(b"OggS"):
        page = data[data.rfind(b"OggS\0") :]
        return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    # A recorder that writes to a pipe declares an enormous size, which is no sign of truncation.
    return data.startswith(b"RIFF") and len(data) + 64 < int.from_bytes(data[4:8], "little") < 2**30
