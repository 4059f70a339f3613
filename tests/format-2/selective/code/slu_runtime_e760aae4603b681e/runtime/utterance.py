"""Following the nearest voice through a stream. Times are in frames from the stream's start.

A television never pauses, so an utterance is speech that stands out: from silence, or from fainter speech.
"""

from collections import deque
from heapq import nlargest
from itertools import islice

import numpy as np

from .activity import FRAME_SECONDS, NO_SPEECH
from .decode import MAX_SECONDS, Decibels, Seconds
from .graph import Floats


def frames(seconds: Seconds) -> int:
    return round(seconds / FRAME_SECONDS)


PAUSE, PAUSE_IN_TALK = frames(0.26), frames(0.6)
PATIENCE = frames(2.5)  # the longest wait inside an utterance
BRIEF = frames(1.5)  # Speech up to this long may be "please don't".
SHORTEST, LONGEST = frames(0.16), frames(MAX_SECONDS)

NEAR: Decibels = 10.0  # Speech further than this below the voice's peak is in the background.
ARRIVAL: Decibels = 7.0  # The voice came in with its first sound this near to its peak.
PEAK_MEMORY = frames(3.0)  # People get quieter as they go on.
LOUDEST_FRAMES = 3  # The peak is the least of these, so that a click does not set it.


class Utterance:
    """From `start` to `end`, which is just after the voice was last heard. It last `resumed` after a pause."""

    def __init__(self, start: int) -> None:
        self.start = self.resumed = self.end = self.last_speech = self.now = start
        self._levels: deque[Decibels] = deque(maxlen=LONGEST)
        self._peak = NO_SPEECH

    def add(self, level: Decibels) -> None:
        self._levels.append(level)
        if level > self._peak - NEAR:
            if self.paused:
                self.resumed = self.now
            self.end = self.now + 1
            self._peak = nlargest(LOUDEST_FRAMES, islice(reversed(self._levels), PEAK_MEMORY))[-1]
        self.now += 1
        if level > NO_SPEECH:
            self.last_speech = self.now

    @property
    def paused(self) -> bool:
        """Faint speech may be the voice's own last syllables, so it takes more of that than of silence."""
        return self.now - self.last_speech >= PAUSE or self.now - self.end >= PAUSE_IN_TALK

    @property
    def ended(self) -> int:
        """`end`, with the faint sounds that close a word."""
        return min(self.last_speech, self.end + PAUSE)

    def loud_frames(self, until: int) -> int:
        """How many, from the start, are surely the voice's own."""
        return int(np.count_nonzero(self._between(self.start, until) > self._peak - ARRIVAL))

    @property
    def is_blip(self) -> bool:
        """Too short for any word."""
        return self.last_speech - self.start < SHORTEST

    def drop_background(self) -> bool:
        """Start anew where the voice came in, if that was over fainter talk: too much of it to be a soft "don't"."""
        first = max(self.start, self.now - len(self._levels))
        loud = first + np.flatnonzero(self._between(first, self.now) > self._peak - ARRIVAL)
        arrivals = loud[np.diff(loud, prepend=-PATIENCE - 1) > PATIENCE]
        if not len(arrivals) or np.isfinite(self._between(first, int(arrivals[-1]))).sum() <= BRIEF:
            return False
        self.start = int(arrivals[-1])
        self.resumed = max(self.resumed, self.start)
        return True

    def _between(self, start: int, end: int) -> Floats:
        """The levels, as far as they are still kept."""
        first = self.now - len(self._levels)
        return np.array(self._levels)[max(start - first, 0) : max(end - first, 0)]
