"""The Python interface for streams: a prediction for each utterance."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.audio.resampling import Resampler, to_channels, to_mono, validate_format
from ..runtime.audio.vad import FRAME_SAMPLES, FRAME_SECONDS, VoiceActivityDetector, compute_level_db, to_frames
from ..runtime.context import EMPTY_CONTEXT, ContextInput, parse_context
from ..runtime.errors import AudioError
from ..runtime.prediction import Prediction
from ..runtime.streaming.config import MAX_UTTERANCE_FRAMES
from ..runtime.streaming.endpointing import Endpointer
from ..runtime.streaming.segmentation import NO_SPEECH
from ..runtime.types import SAMPLE_RATE, Channels, Seconds, Waveform
from .predictor import Predictor, validate_threshold


@dataclass(frozen=True)
class SegmentPrediction:
    """`start` and `end` are measured from the start of the stream. `version` names the model that heard `waveform`."""

    start: Seconds
    end: Seconds
    prediction: Prediction
    waveform: Waveform = field(compare=False, repr=False)
    version: str = field(compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, **asdict(self.prediction)}


class Listener:
    """Handles one stream. Its results do not depend on the chunk boundaries.

    `predictor` may be replaced at any time, and the new one applies from the next utterance.
    """

    def __init__(self, predictor: Predictor, sample_rate: float = SAMPLE_RATE, threshold: float | None = None) -> None:
        validate_format(sample_rate, 1)
        validate_threshold(threshold)
        self._sample_rate, self._threshold, self._context = sample_rate, threshold, EMPTY_CONTEXT
        self._predictor = self._predictor_in_context = predictor
        self._utterance_version = predictor.version
        self._vad, self._is_speech = VoiceActivityDetector(), False
        self._resampler: Resampler | None = None
        self._remainder: Channels | None = None  # less than one frame
        self._audio: deque[Waveform] = deque()  # frames since the last utterance
        self._frame_index = self._first_intact_frame = 0
        self._endpointer: Endpointer | None = None

    @property
    def predictor(self) -> Predictor:
        return self._predictor

    @predictor.setter
    def predictor(self, predictor: Predictor) -> None:
        if predictor is not self._predictor:
            self._predictor_in_context, self._predictor = predictor.with_context(self._context), predictor

    def set_context(self, context: ContextInput) -> None:
        """Replace the context from the next utterance on: a dictionary, its JSON text, or None for no context."""
        context = parse_context(context)
        self._predictor_in_context, self._context = self._predictor.with_context(context), context

    @property
    def in_utterance(self) -> bool:
        return self._endpointer is not None

    def listen(self, chunks: Iterable[ArrayLike]) -> Iterator[SegmentPrediction]:
        """Feed all `chunks` and finish, yielding each utterance as it ends."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def feed(self, samples: ArrayLike) -> list[SegmentPrediction]:
        """Return the utterances that end in `samples`, (samples,) or (samples, channels), abstentions included."""
        if not len(channels := to_channels(samples)):
            return []
        self._resampler = self._resampler or Resampler(self._sample_rate, channels.shape[1])
        return self._process_samples(self._resampler(channels))

    def finish(self) -> list[SegmentPrediction]:
        """End the stream, and return any utterance in progress without waiting for its timeout."""
        segments = self._process_samples(self._resampler.flush()) if self._resampler else []
        self._resampler = self._remainder = None
        if self._endpointer:
            self._endpointer.finalize()
            segments.append(self._end_utterance(self._endpointer))
        return segments

    def skip(self, duration: Seconds) -> None:
        """Record that `duration` of audio was lost. It may have held a negation, so speech next to it is rejected."""
        self._frame_index += to_frames(duration)
        self._first_intact_frame = self._frame_index + self.predictor.card.endpointing.endpoint_timeout_frames
        self._endpointer = None
        self._audio.clear()

    def _process_samples(self, samples: Channels) -> list[SegmentPrediction]:
        samples = np.concatenate([samples] if self._remainder is None else [self._remainder, samples])
        end = len(samples) - len(samples) % FRAME_SAMPLES
        self._remainder = samples[end:].copy()
        frames = (to_mono(samples[start : start + FRAME_SAMPLES]).copy() for start in range(0, end, FRAME_SAMPLES))
        return [segment for segment in map(self._process_frame, frames) if segment]

    def _process_frame(self, frame: Waveform) -> SegmentPrediction | None:
        predictor = self._predictor_in_context
        config = self._endpointer.config if self._endpointer else predictor.card.endpointing
        min_probability = config.speech_offset_probability if self._is_speech else config.speech_onset_probability
        self._is_speech = self._vad.compute_speech_probability(frame) >= min_probability
        if self._is_speech and not self._endpointer:
            threshold = predictor.resolve_threshold(self._threshold)
            self._endpointer = Endpointer(
                self._frame_index, self._audio, predictor.recognizer, predictor.card, threshold, predictor.context
            )
            self._utterance_version = predictor.version
        self._audio.append(frame)
        self._frame_index += 1
        self._keep_last_frames(config.pre_roll_frames + MAX_UTTERANCE_FRAMES + config.endpoint_timeout_frames)
        if self._endpointer and self._endpointer.add_frame(compute_level_db(frame) if self._is_speech else NO_SPEECH):
            return self._end_utterance(self._endpointer)
        return None

    def _end_utterance(self, endpointer: Endpointer) -> SegmentPrediction:
        utterance, prediction = endpointer.utterance, endpointer.prediction
        if utterance.start < self._first_intact_frame:
            prediction = Prediction.from_error(AudioError("unreadable", "some of the audio was lost"))
        waveform = endpointer.get_audio(utterance.start)
        self._keep_last_frames(self._frame_index - utterance.end)
        self._endpointer = None
        start, end = (round(frame * FRAME_SECONDS, 3) for frame in (utterance.start, utterance.end))
        return SegmentPrediction(start, end, prediction, waveform, self._utterance_version)

    def _keep_last_frames(self, frame_count: int) -> None:
        while len(self._audio) > frame_count:
            self._audio.popleft()
