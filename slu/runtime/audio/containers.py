"""Demuxing and decoding audio files with PyAV, which a device that only streams need not install."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from ..errors import AudioError
from ..types import Seconds
from . import mp3
from .resampling import validate_format

# Playlist formats open other files and URLs, so only plain containers are allowed, and no protocol.
_FFMPEG_OPTIONS = {
    "format_whitelist": "wav,flac,mp3,ogg,mov,matroska,aac,aiff",
    "protocol_whitelist": "none",
    "max_probe_packets": "1",
}
# Before version 19, PyAV fails on a tag that is not UTF-8 unless it gets this argument, which 19 removed.
_TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
# Nothing marks the end of the audio in these formats, so padding, a tag or a partial sample may follow it.
_UNDELIMITED_FORMATS = ("wav", "mp3", "aac")


@contextmanager
def open_container(stream: BinaryIO) -> Iterator[InputContainer]:
    """Open `stream`, and turn FFmpeg's errors inside the block into `AudioError`."""
    try:
        with av.open(stream, "r", options=_FFMPEG_OPTIONS, **_TAG_OPTIONS) as container:
            if not container.streams.audio:
                raise AudioError("unreadable", "the file has no audio track")
            if not (codec := container.streams.audio[0].codec_context):
                raise AudioError("unreadable", "the audio is in an unknown encoding")
            codec.thread_count = 1  # Starting threads, here or in the resampler, takes longer than decoding a command.
            yield container
    except AudioError:
        raise
    except (av.FFmpegError, ValueError, OSError) as error:
        raise AudioError("unreadable", "the file is damaged, or is not audio in a supported format") from error


def read_blocks(container: InputContainer) -> Iterator[tuple[NDArray, int]]:
    """Yield about one second at a time, as float (samples, channels) with the sample rate.

    If files were concatenated, all of them are converted to the channel layout and the sample rate of the first.
    """
    first_format = None
    for frame_format, frames in groupby(_decode_frames(container), _get_frame_format):
        first_format = first_format or frame_format
        converter = av.AudioResampler("flt", *first_format, threads=1)
        # None flushes the converter, which holds samples back only if it changes their rate.
        for block in chain(_merge_frames(frames), [] if frame_format == first_format else [None]):
            for frame in converter.resample(block):
                yield np.reshape(frame.to_ndarray(), (frame.samples, -1)), frame.sample_rate


def _get_frame_format(frame: av.AudioFrame) -> tuple[av.AudioLayout, int]:
    return frame.layout, frame.sample_rate


def _decode_frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    """Skip invalid data after the audio. Invalid data within it is an error, since a word may be missing."""
    format_name, packets, pending_error = container.format.name, container.demux(audio=0), None
    for packet in mp3.skip_file_headers(packets) if format_name == "mp3" else packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            if format_name not in _UNDELIMITED_FORMATS:
                raise
            pending_error = error
            continue
        if pending_error and packet.size:
            raise pending_error
        yield from frames


def _merge_frames(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Merge a codec's short frames into blocks of one second, since conversion time is mostly per call."""
    fifo = av.AudioFifo()
    for frame in frames:
        validate_format(frame.sample_rate, frame.layout.nb_channels)
        frame.pts = None
        fifo.write(frame)
        if fifo.samples > frame.sample_rate and (block := fifo.read()):
            yield block
    if remainder := fifo.read():
        yield remainder


def get_declared_duration(container: InputContainer, data: bytes) -> Seconds:
    """Return the header's duration in the file `data`, or 0 if it is an estimate or may be that of a video track."""
    name = container.format.name
    is_estimate = name in ("wav", "aac") or (name == "mp3" and not container.streams.audio[0].start_time)
    tracks = [stream for stream in container.streams if not stream.disposition & Disposition.attached_pic]
    # Ogg and Matroska durations count from zero, even in a segment of a longer stream that starts later.
    start = max(container.start_time or 0, 0) if name in ("ogg", "matroska,webm") else 0
    duration = 0.0 if is_estimate or len(tracks) > 1 else ((container.duration or 0) - start) / av.time_base
    sample_rate = container.streams.audio[0].codec_context.sample_rate
    return mp3.limit_duration(duration, data, sample_rate) if name == "mp3" else duration
