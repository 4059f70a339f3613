"""Long streams of real commands, noise and talk, annotated with the segment of each command."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from slu.augmentation.mixing import compute_power, sample_excerpt
from slu.runtime.audio.silence import FRAME_SAMPLES, find_loud_frames, trim_silence
from slu.runtime.grammar.command import Command
from slu.runtime.hashing import create_rng
from slu.runtime.types import SAMPLE_RATE, Decibels, Seconds, Waveform

COMMAND_LEVEL_DBFS: Decibels = -26.0  # the mean power of every command
GAP_RANGE, INTERLEAVED_GAP_RANGE = (2.0, 4.0), (1.2, 2.5)  # seconds
SPEECH_BELOW_PEAK: Decibels = 25.0
PCM_SCALE = 32767  # from a waveform to 16-bit samples

LabeledWaveforms = Sequence[tuple[Waveform, Command | None]]


@dataclass(frozen=True)
class Segment:
    """One clip in a stream. `speech_end` ends the clean clip's last 10 ms within `SPEECH_BELOW_PEAK` of its peak."""

    start: Seconds
    end: Seconds
    speech_end: Seconds
    command: Command | None


@dataclass(frozen=True)
class Stream:
    samples: Waveform
    segments: Sequence[Segment]

    @property
    def seconds(self) -> Seconds:
        return len(self.samples) / SAMPLE_RATE

    def get_segment_samples(self, segment: Segment) -> Waveform:
        return self.samples[round(segment.start * SAMPLE_RATE) : round(segment.end * SAMPLE_RATE)]


def normalize_level(waveform: Waveform, attenuation: Decibels = 0.0) -> Waveform:
    """Scale `waveform` to a mean power of `attenuation` below `COMMAND_LEVEL_DBFS`."""
    return waveform * np.float32(10 ** ((COMMAND_LEVEL_DBFS - attenuation) / 20) / np.sqrt(compute_power(waveform)))


def concatenate_speech(waveforms: Sequence[Waveform]) -> Waveform:
    """Return `waveforms` trimmed and joined at one level, like continuous speech from a television."""
    return np.concatenate([normalize_level(trim_silence(waveform, below_peak=30.0)) for waveform in waveforms])


def build_stream(
    commands: LabeledWaveforms, background: Waveform, snr: Decibels, interleaved_speech: Sequence[Waveform] = ()
) -> Stream:
    """Return `commands` separated by random gaps, and mixed with `background` at `snr`.

    If there is `interleaved_speech`, its next waveform follows each command, at the same level.
    """
    rng, interleaved_waveforms = create_rng("stream"), cycle(interleaved_speech)
    gap_range = INTERLEAVED_GAP_RANGE if interleaved_speech else GAP_RANGE
    chunks: list[Waveform] = []
    segments, sample_count = [], 0

    def append_after_gap(waveform: Waveform) -> tuple[Seconds, Seconds]:
        """Return the times at which `waveform` starts and ends."""
        nonlocal sample_count
        gap = np.zeros(int(rng.uniform(*gap_range) * SAMPLE_RATE), np.float32)
        chunks.extend([gap, waveform])
        sample_count += len(gap) + len(waveform)
        return (sample_count - len(waveform)) / SAMPLE_RATE, sample_count / SAMPLE_RATE

    for waveform, command in commands:
        start, end = append_after_gap(normalize_level(waveform))
        speech_seconds = (find_loud_frames(waveform, SPEECH_BELOW_PEAK)[-1] + 1) * FRAME_SAMPLES / SAMPLE_RATE
        segments.append(Segment(start, end, start + speech_seconds, command))
        if interleaved_speech:
            append_after_gap(concatenate_speech([next(interleaved_waveforms)]))
    append_after_gap(np.zeros(SAMPLE_RATE, np.float32))
    background_excerpt = normalize_level(sample_excerpt(background, sample_count, rng), attenuation=snr)
    return Stream(np.concatenate(chunks) + background_excerpt, segments)
