"""One Wyoming request: audio chunks, and then one answer."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from wyoming.audio import AudioChunk

from ..runtime.audio.io import CODEC_PADDING, MAX_SECONDS, TOO_LONG_MESSAGE, decode_array
from ..runtime.audio.vad import to_frames
from ..runtime.errors import AudioError
from ..runtime.prediction import Prediction, build_prediction
from ..runtime.streaming.pause_detection import PauseDetector
from ..runtime.types import SAMPLE_RATE, Seconds, Waveform
from .chunk_buffer import ChunkBuffer
from .fallback import is_out_of_grammar
from .listener import Listener, SegmentPrediction
from .predictor import Predictor

MAX_EARLY_PREDICTIONS = 3  # in one request, since each repeats the work of the last
# Trailing silence moves the confidence, so an early one must cover this fraction of the range above the threshold.
MIN_EARLY_MARGIN = 0.5
MIN_FALLBACK_SPEECH_FRAMES = to_frames(0.4)  # The transducer writes a word or two for some noises.

# While the service does the endpointing, speech must start this soon after the request or the last rejected utterance.
SPEECH_TIMEOUT: Seconds = 6.0
MAX_SPEECH_START: Seconds = 15.0  # Home Assistant's own limit on the audio of a request

# Home Assistant sends `audio-stop` after at most 1.25 s of silence, unless it leaves the endpointing to the service.
MAX_CLIENT_SILENCE_FRAMES = to_frames(1.5)
AUDIO_STOP_TIMEOUT: Seconds = 0.7  # of wall-clock time, in which a client that sends a file gets past a long pause


@dataclass(frozen=True)
class TranscriptionOptions:
    threshold: float | None = None
    end_early: bool = False
    use_fallback: bool = False


class Answer(NamedTuple):
    """`waveform` is the audio of `prediction`. With `is_fallback`, the client gets an abstention's transcript."""

    prediction: Prediction
    waveform: Waveform
    is_fallback: bool = False

    @property
    def text(self) -> str:
        prediction = self.prediction
        return (prediction.transcript if self.is_fallback else prediction.text or prediction.intent) or ""


class TranscriptionRequest:
    """Returns at most one answer.

    If the client ends the audio, all of it is one clip. With `options.end_early`, or once the caller finds that
    `stop_deadline` has passed and calls `start_endpointing`, the answer is the stream's first command.
    """

    def __init__(self, predictor: Predictor, options: TranscriptionOptions) -> None:
        self.predictor, self._options = predictor, options
        self._threshold = predictor.resolve_threshold(options.threshold)
        self._buffer, self._is_answered = ChunkBuffer(MAX_SECONDS + CODEC_PADDING), False
        self._pause_detector = PauseDetector(predictor.card.endpointing, predictor.card.silence)
        self._listener = Listener(predictor, SAMPLE_RATE, options.threshold) if options.end_early else None
        self._early_answer: Answer | None = None
        self._early_prediction_count = 0
        self._last_rejection: SegmentPrediction | None = None
        self._start_time = time.monotonic()
        self._long_silence_time: float | None = None

    @property
    def stop_deadline(self) -> float | None:
        """The `time.monotonic()` by which a client that does the endpointing sends `audio-stop`."""
        if self._listener or self._is_answered:
            return None
        return (self._long_silence_time or self._start_time + MAX_SPEECH_START) + AUDIO_STOP_TIMEOUT

    def add_chunk(self, chunk: AudioChunk) -> Answer | None:
        if self._is_answered:
            return None
        samples = self._buffer.add_chunk(chunk)
        self._pause_detector.add_samples(samples)
        if self._listener:
            return self._handle_segments(self._listener, self._listener.feed(samples))
        self._track_silence()
        if self._buffer.is_too_long:
            return self.start_endpointing() if self._long_silence_time else self._reject_too_long()
        self._predict_at_pause()
        return None

    def start_endpointing(self) -> Answer | None:
        """Continue as with `options.end_early`. But speech that has already followed a command may retract it."""
        listener = self._listener = Listener(self.predictor, SAMPLE_RATE, self._options.threshold)
        self._early_answer, waveform = None, self._buffer.get_waveform()
        segments = [segment for segment in listener.feed(waveform) if segment.prediction.reason != "no_speech"]
        if any(not segment.prediction.abstained for segment in (segments if listener.in_utterance else segments[:-1])):
            return self._complete(self._recognize(waveform))
        return self._handle_segments(listener, segments)

    def finish(self) -> Answer | None:
        """Handle the end of the audio. Return None if the request has been answered."""
        if self._is_answered:
            return None
        samples = self._buffer.flush()
        if self._listener and self._last_rejection:
            segments = [*self._listener.feed(samples), *self._listener.finish()]
            return self._complete(self._find_answer(segments) or _to_answer(self._last_rejection))
        answer = self._early_answer
        if not answer or not self._is_clearly_accepted(answer.prediction):
            answer = self._recognize(self._buffer.get_waveform())
        return self._complete(answer)

    def _is_clearly_accepted(self, prediction: Prediction) -> bool:
        if prediction.intent is None or prediction.confidence is None:
            return False
        threshold = self.predictor.context.thresholds.get(prediction.intent, self._threshold)
        return prediction.confidence >= threshold + MIN_EARLY_MARGIN * (1 - threshold)

    def _track_silence(self) -> None:
        detector = self._pause_detector
        if detector.has_new_sound:
            self._early_answer = None
        has_utterance = detector.speech_frame_count >= self.predictor.card.endpointing.min_speech_frames
        is_long_silence = has_utterance and detector.frames_since_speech >= MAX_CLIENT_SILENCE_FRAMES
        self._long_silence_time = (self._long_silence_time or time.monotonic()) if is_long_silence else None

    def _predict_at_pause(self) -> None:
        """Predict while the client waits for its own timeout. Any later sound discards the prediction."""
        is_due = self.predictor.card.endpointing.decodes_early and self._pause_detector.is_paused
        if is_due and not self._early_answer and self._early_prediction_count < MAX_EARLY_PREDICTIONS:
            self._early_prediction_count += 1
            self._early_answer = self._recognize(self._buffer.get_waveform())

    def _handle_segments(self, listener: Listener, segments: list[SegmentPrediction]) -> Answer | None:
        if answer := self._find_answer(segments):
            return self._complete(answer)
        silence_start = self._last_rejection.end if self._last_rejection else 0
        if listener.in_utterance or self._buffer.duration < min(silence_start + SPEECH_TIMEOUT, MAX_SPEECH_START):
            return self._reject_too_long() if self._buffer.is_too_long else None
        if self._last_rejection:
            return self._complete(_to_answer(self._last_rejection))
        return self._reject(AudioError("no_speech", f"nobody spoke within {SPEECH_TIMEOUT:g} s"))

    def _find_answer(self, segments: list[SegmentPrediction]) -> Answer | None:
        """An abstention does not end the request: it may be a satellite's own prompt, before the command."""
        for segment in segments:
            if not segment.prediction.abstained:
                return _to_answer(segment)
            if segment.prediction.reason == "no_speech":
                continue
            self._last_rejection = segment
            if self._options.use_fallback and (answer := self._recognize(segment.waveform)).is_fallback:
                return answer
        return None

    def _recognize(self, waveform: Waveform) -> Answer:
        predictor = self.predictor
        try:
            result = predictor.recognizer.recognize(decode_array(waveform, SAMPLE_RATE))
        except AudioError as error:
            return Answer(Prediction.from_error(error), waveform)
        prediction = build_prediction(result, predictor.card.calibration, self._threshold, predictor.context)
        has_speech = self._pause_detector.speech_frame_count >= MIN_FALLBACK_SPEECH_FRAMES
        may_fall_back = self._options.use_fallback and has_speech
        return Answer(prediction, waveform, may_fall_back and is_out_of_grammar(result, prediction, predictor.context))

    def _reject_too_long(self) -> Answer:
        return self._reject(AudioError("too_long", TOO_LONG_MESSAGE))

    def _reject(self, error: AudioError) -> Answer:
        return self._complete(Answer(Prediction.from_error(error), self._buffer.get_waveform()))

    def _complete(self, answer: Answer) -> Answer:
        self._is_answered = True
        return answer


def _to_answer(segment: SegmentPrediction) -> Answer:
    return Answer(segment.prediction, segment.waveform)
