"""Tracking the nearest voice in a stream. Times are frame indices from the start of the stream.

Background speech, such as a television's, may never pause. So an utterance is speech that stands out in level, either
from silence or from fainter speech.
"""

import math
from collections import deque
from heapq import nlargest
from itertools import islice

import numpy as np

from ..types import Decibels, Floats
from .config import MAX_UTTERANCE_FRAMES, EndpointingConfig

NO_SPEECH: Decibels = -math.inf  # the level of a frame without speech


class Utterance:
    """The foreground voice spans `start` to `voice_end`, and its last phrase began at `phrase_start`.

    `speech_end` follows the last frame with any speech, and `now` the last frame added.
    """

    def __init__(self, start: int, config: EndpointingConfig) -> None:
        self.start = self.phrase_start = self.voice_end = self.speech_end = self.now = start
        self._config, self._peak, self._is_trimmed = config, NO_SPEECH, False
        self._levels: deque[Decibels] = deque(maxlen=MAX_UTTERANCE_FRAMES)

    def add_frame(self, level: Decibels) -> None:
        config = self._config
        self._levels.append(level)
        if level > self._peak - config.foreground_range_db:
            if self.is_paused:
                self.phrase_start = self.now
            self.voice_end = self.now + 1
            self._peak = nlargest(config.peak_rank, islice(reversed(self._levels), config.peak_window_frames))[-1]
        self.now += 1
        if level > NO_SPEECH:
            self.speech_end = self.now

    @property
    def is_paused(self) -> bool:
        config, frames_since_voice = self._config, self.now - self.voice_end
        if self.now - self.speech_end >= config.pause_frames or frames_since_voice >= config.max_trailing_speech_frames:
            return True
        if frames_since_voice < config.pause_in_background_frames:
            return False
        return self._is_trimmed or self._find_onset()[1] > config.pause_frames

    @property
    def end(self) -> int:
        """`voice_end`, extended over the faint sounds that finish a word."""
        return min(self.speech_end, self.voice_end + self._config.pause_frames)

    @property
    def is_too_short(self) -> bool:
        return self.speech_end - self.start < self._config.min_speech_frames

    @property
    def ends_in_short_phrase(self) -> bool:
        return self.voice_end - self.phrase_start <= self._config.max_lead_in_frames

    def count_loud_frames(self, end: int) -> int:
        """Return how many frames from `start` to `end` are certainly the foreground voice."""
        return int(np.count_nonzero(self._get_levels(self.start, end) > self._peak - self._config.onset_range_db))

    def trim_background(self) -> bool:
        """Move `start` to the voice's onset if the fainter speech before it is background. Return whether it moved."""
        config, (onset, leading_frames) = self._config, self._find_onset()
        trailing_end = self.now if self.now - self.speech_end < config.pause_frames else self.speech_end
        has_trailing_speech = trailing_end - self.voice_end >= config.pause_in_background_frames
        if leading_frames <= (config.max_lead_in_frames if has_trailing_speech else config.max_leading_speech_frames):
            return False
        self.start, self.phrase_start, self._is_trimmed = onset, max(self.phrase_start, onset), True
        return True

    def _find_onset(self) -> tuple[int, int]:
        """Return the frame at which the foreground voice last came in, and the count of speech frames before it."""
        config, first = self._config, max(self.start, self.now - len(self._levels))
        loud_frames = first + np.flatnonzero(self._get_levels(first, self.now) > self._peak - config.onset_range_db)
        timeout = config.endpoint_timeout_frames
        onset = int(loud_frames[np.diff(loud_frames, prepend=-timeout - 1) > timeout].max(initial=first))
        return onset, int(np.isfinite(self._get_levels(first, onset)).sum())

    def _get_levels(self, start: int, end: int) -> Floats:
        """Return the levels from `start` to `end` that are still in the buffer."""
        first = self.now - len(self._levels)
        return np.array(self._levels)[max(start - first, 0) : max(end - first, 0)]
