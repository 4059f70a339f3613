"""Collecting a Wyoming request's audio chunks, each of which may have its own format."""

import numpy as np
from wyoming.audio import AudioChunk

from ..runtime.audio.resampling import PcmDecoder, Resampler, to_channels, to_mono, validate_format
from ..runtime.errors import AudioError
from ..runtime.types import SAMPLE_RATE, Channels, Seconds, Waveform

EMPTY_WAVEFORM: Waveform = np.zeros(0, np.float32)


class ChunkBuffer:
    """Keeps the first `max_duration` of the audio. `duration` counts all of it."""

    def __init__(self, max_duration: Seconds) -> None:
        self._max_duration, self.duration = max_duration, 0.0
        self._format, self._decode_pcm, self._resampler = (SAMPLE_RATE, 2, 1), PcmDecoder(), Resampler(SAMPLE_RATE, 1)
        self._blocks: list[Channels] = []  # in the current format
        self._mono_blocks: list[Waveform] = []  # from earlier formats

    @property
    def is_too_long(self) -> bool:
        return self.duration > self._max_duration

    def add_chunk(self, chunk: AudioChunk) -> Waveform:
        """Return the new samples at 16 kHz."""
        self._set_format(chunk.rate, chunk.width, chunk.channels)
        bytes_per_second = chunk.rate * chunk.width * chunk.channels
        max_byte_count = max(round((self._max_duration - self.duration) * bytes_per_second), 0)
        self.duration += len(chunk.audio) / bytes_per_second
        return self._add_block(self._resampler(to_channels(self._decode_pcm(chunk.audio[:max_byte_count]))))

    def flush(self) -> Waveform:
        """Return the samples that the resampler still holds. No chunk in the current format may follow."""
        return self._add_block(self._resampler.flush())

    def get_waveform(self) -> Waveform:
        current_block = to_mono(np.concatenate(self._blocks)) if self._blocks else EMPTY_WAVEFORM
        return np.concatenate([*self._mono_blocks, current_block])

    def _add_block(self, block: Channels) -> Waveform:
        if not len(block):
            return EMPTY_WAVEFORM
        self._blocks.append(block)
        return to_mono(block)

    def _set_format(self, sample_rate: int, sample_width: int, channel_count: int) -> None:
        if (sample_rate, sample_width, channel_count) == self._format:
            return
        validate_format(sample_rate, channel_count)
        if sample_width not in (1, 2, 3, 4):
            raise AudioError("unreadable", f"a sample must be 1 to 4 bytes wide, not {sample_width}")
        self.flush()
        if self._blocks:
            self._mono_blocks.append(to_mono(np.concatenate(self._blocks)))
        self._format, self._blocks = (sample_rate, sample_width, channel_count), []
        self._decode_pcm = PcmDecoder(sample_width, channel_count)
        self._resampler = Resampler(sample_rate, channel_count)
