"""Reading audio files with PyAV, which a device that only listens can do without."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from .errors import AudioError
from .samples import require_format

# Playlist formats open other files and addresses, so only plain containers are let in, with no protocol.
_OPTIONS = {
    "format_whitelist": "wav,flac,mp3,ogg,mov,matroska,aac,aiff",
    "protocol_whitelist": "none",
    "max_probe_packets": "1",
}


@contextmanager
def opened(stream: BinaryIO) -> Iterator[InputContainer]:
    try:
        with av.open(stream, "r", options=_OPTIONS, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise AudioError("unreadable", "the file has no audio track")
            if not (codec := container.streams.audio[0].codec_context):
                raise AudioError("unreadable", "the audio is in an unknown encoding")
            codec.thread_count = 1  # Starting threads, here or below, would take longer than decoding a command.
            yield container
    except AudioError:
        raise
    except (av.FFmpegError, ValueError, OSError) as error:
        raise AudioError("unreadable", "the file is damaged, or is not audio in a supported format") from error


def blocks(container: InputContainer) -> Iterator[tuple[NDArray, int]]:
    """About a second at a time, as (samples, channels), with the sample rate."""
    to_floats = av.AudioResampler("flt", threads=1)
    for joined in _by_the_second(container.decode(audio=0)):
        for frame in to_floats.resample(joined):
            yield np.reshape(frame.to_ndarray(), (frame.samples, -1)), frame.sample_rate


def _by_the_second(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Join a codec's short frames, since most of a conversion's time is spent per call."""
    waiting = av.AudioFifo()
    for frame in frames:
        require_format(frame.sample_rate, frame.layout.nb_channels)
        frame.pts = None
        waiting.write(frame)
        if waiting.samples > frame.sample_rate and (joined := waiting.read()):
            yield joined
    if rest := waiting.read():
        yield rest


def declared_seconds(container: InputContainer) -> float:
    """Zero where the duration is only a guess, or may be a video's. Cover art is a video stream too."""
    name = container.format.name
    guessed = name in ("wav", "aac") or (name == "mp3" and not container.streams.audio[0].start_time)
    tracks = [stream for stream in container.streams if not stream.disposition & Disposition.attached_pic]
    # Ogg and Matroska count from zero, although a piece of a longer stream starts later.
    start = max(container.start_time or 0, 0) if name in ("ogg", "matroska,webm") else 0
    return 0.0 if guessed or len(tracks) > 1 else ((container.duration or 0) - start) / av.time_base
