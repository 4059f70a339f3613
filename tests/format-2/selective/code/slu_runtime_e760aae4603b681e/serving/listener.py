"""A stream in, a prediction for each utterance out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.activity import FRAME, FRAME_SECONDS, NO_SPEECH, Activity
from ..runtime.answer import Prediction
from ..runtime.decode import Seconds
from ..runtime.errors import AudioError
from ..runtime.samples import SAMPLE_RATE, Channels, Resampler, Waveform, as_channels, mono, require_format
from ..runtime.utterance import LONGEST, PATIENCE, frames
from .predictor import Predictor, require_threshold
from .turn import LEAD, Turn


@dataclass(frozen=True)
class Heard:
    """`start` and `end` are in seconds from the start of the stream."""

    start: Seconds
    end: Seconds
    prediction: Prediction

    def fields(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, **asdict(self.prediction)}


class Listener:
    """For one stream. Its results do not depend on how that is cut into chunks.

    `predictor` may be replaced at any time, and the new one takes over at the next utterance.
    """

    def __init__(self, predictor: Predictor, sample_rate: float = SAMPLE_RATE, threshold: float | None = None) -> None:
        require_format(sample_rate, 1)
        require_threshold(threshold)
        self.predictor, self._rate, self._threshold = predictor, sample_rate, threshold
        self._activity = Activity()
        self._resampler: Resampler | None = None
        self._spare: Channels | None = None
        self._audio: deque[Waveform] = deque(maxlen=LEAD + LONGEST + PATIENCE)  # since the last utterance
        self._now = self._sound_from = 0
        self._turn: Turn | None = None

    @property
    def in_utterance(self) -> bool:
        return self._turn is not None

    def listen(self, chunks: Iterable[ArrayLike]) -> Iterator[Heard]:
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def feed(self, samples: ArrayLike) -> list[Heard]:
        """The utterances that end in these (samples,) or (samples, channels), abstentions among them."""
        if not len(channels := as_channels(samples)):
            return []
        self._resampler = self._resampler or Resampler(self._rate, channels.shape[1])
        return self._consume(self._resampler(channels))

    def finish(self) -> list[Heard]:
        """The stream has ended, so wait no longer."""
        results = self._consume(self._resampler.rest()) if self._resampler else []
        self._resampler = self._spare = None
        if self._turn:
            self._turn.conclude()
            results.append(self._end_turn(self._turn))
        return results

    def skip(self, seconds: Seconds) -> None:
        """Audio was lost here. It may have held a "don't", so nothing that borders on it is answered."""
        self._now += frames(seconds)
        self._turn, self._sound_from = None, self._now + PATIENCE
        self._audio.clear()

    def _consume(self, samples: Channels) -> list[Heard]:
        samples = np.concatenate([samples] if self._spare is None else [self._spare, samples])
        whole = len(samples) - len(samples) % FRAME
        self._spare = samples[whole:].copy()
        results = (self._step(mono(samples[start : start + FRAME]).copy()) for start in range(0, whole, FRAME))
        return [heard for heard in results if heard]

    def _step(self, frame: Waveform) -> Heard | None:
        level = self._activity.level(frame)
        if not self._turn and level > NO_SPEECH:
            self._turn = Turn(self._now, self._audio, self.predictor, self._threshold)
        self._audio.append(frame)
        self._now += 1
        return self._end_turn(self._turn) if self._turn and self._turn.is_over_after(level) else None

    def _end_turn(self, turn: Turn) -> Heard:
        utterance, prediction = turn.utterance, turn.prediction
        if utterance.start < self._sound_from:
            prediction = Prediction.refusal(AudioError("unreadable", "some of the audio was lost"))
        end = utterance.ended
        while len(self._audio) > self._now - end:
            self._audio.popleft()
        self._turn = None
        return Heard(round(utterance.start * FRAME_SECONDS, 3), round(end * FRAME_SECONDS, 3), prediction)
