"""MP3 files that are padded or concatenated, which FFmpeg reads as one damaged file."""

import re
from collections.abc import Iterable, Iterator

from av import Packet

from ..types import Seconds

ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\0.(?P<size>[\0-\x7f]{4})", re.DOTALL)
XING_HEADER = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f](?P<frame_count>.{4})", re.DOTALL)
MAX_PADDING_FRAMES = 4  # the encoder's delay and padding, which are not decoded
MIN_MPEG_1_SAMPLE_RATE = 32_000


def skip_file_headers(packets: Iterable[Packet]) -> Iterator[Packet]:
    """Yield `packets` without the ID3 tags and Xing frames that start each later file of a concatenation."""
    tag_end = 0
    for packet in packets:
        data, position = bytes(packet), packet.pos or 0
        if match := ID3_HEADER.search(data):
            tag_size = sum(byte << 7 * index for index, byte in enumerate(reversed(match["size"])))
            tag_end = position + match.end() + tag_size
        if not data or (position >= tag_end and not XING_HEADER.search(data)):
            yield packet


def limit_duration(duration: Seconds, data: bytes, sample_rate: int) -> Seconds:
    """Return FFmpeg's `duration` of the file `data`, or that of its Xing header if it is shorter.

    If a file is larger than that header declares, FFmpeg estimates the duration from its size.
    """
    if not duration or not sample_rate or not (match := XING_HEADER.search(data)):
        return duration
    frame_count = int.from_bytes(match["frame_count"], "big")
    frame_duration = (1152 if sample_rate >= MIN_MPEG_1_SAMPLE_RATE else 576) / sample_rate
    return duration if duration <= frame_count * frame_duration else (frame_count - MAX_PADDING_FRAMES) * frame_duration
