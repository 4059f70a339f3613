"""Endpointing: at each pause the utterance so far is decoded, and its parse state sets the timeout."""

from collections import deque
from dataclasses import replace
from itertools import islice

import numpy as np

from ..artifact.card import ModelCard
from ..audio.io import TOO_LONG_MESSAGE
from ..context import Context
from ..decoding.parse_state import ParseState
from ..errors import AudioError
from ..prediction import Prediction, build_prediction
from ..recognizers.protocol import Recognizer
from ..result import RecognitionResult, RejectionReason
from ..types import Decibels, Waveform
from .config import MAX_UTTERANCE_FRAMES
from .segmentation import Utterance


class Endpointer:
    """Handles one utterance, from frame `start`. The caller appends each new frame of the stream to `audio`."""

    def __init__(
        self,
        start: int,
        audio: deque[Waveform],
        recognizer: Recognizer,
        card: ModelCard,
        threshold: float,
        context: Context,
    ) -> None:
        self.config = card.endpointing
        self.utterance, self.prediction = Utterance(start, self.config), Prediction()
        self._audio, self._recognizer, self._calibration = audio, recognizer, card.calibration
        self._threshold, self._context = threshold, context
        self._parse_state, self._timeout = ParseState.PARTIAL, self.config.endpoint_timeout_frames
        self._last_pause = self._decoded_until = start
        self._is_rejected_by_grammar = False
        self._early_results: dict[tuple[int, int], RecognitionResult] = {}  # by start and end of speech

    def add_frame(self, level: Decibels) -> bool:
        """Take the next frame's `level`, and return whether the utterance has ended."""
        utterance = self.utterance
        utterance.add_frame(level)
        if not utterance.is_paused:
            self._decode_early()
            return False
        if self._last_pause < utterance.voice_end:
            self._last_pause = utterance.now
            # More words cannot turn out-of-grammar speech into a command.
            self._update(must_decode=self._parse_state is not ParseState.OUT_OF_GRAMMAR)
        if utterance.now - utterance.end >= self._timeout:
            self.finalize()  # It may change the timeout.
        return utterance.now - utterance.end >= self._timeout

    def finalize(self) -> None:
        """Update the prediction if there has been any speech since the last decoding, however faint."""
        utterance = self.utterance
        if self._decoded_until < utterance.speech_end:
            is_worth_retrying = utterance.voice_end - utterance.start < self.config.max_retry_frames
            self._update(must_decode=not self._is_rejected_by_grammar or is_worth_retrying)

    def _decode_early(self) -> None:
        """Decode during what may become a pause. The audio that confirms it arrives meanwhile."""
        utterance = self.utterance
        is_due = utterance.now - utterance.speech_end == self.config.early_decode_frames
        is_decodable = not utterance.is_too_short and utterance.voice_end - utterance.start <= MAX_UTTERANCE_FRAMES
        if is_due and is_decodable and self._parse_state is not ParseState.OUT_OF_GRAMMAR:
            self._early_results = {(utterance.start, utterance.speech_end): self._recognize_from(utterance.start)}

    def _update(self, must_decode: bool) -> None:
        if must_decode:
            self._decode_utterance()
        if self.utterance.trim_background() and self.prediction.abstained:
            self._decode_utterance()
        is_lead_in = self.prediction.abstained and self._may_be_lead_in()
        self._timeout = {
            ParseState.COMPLETE: 0,
            ParseState.EXTENDABLE: self.config.extendable_timeout_frames,
            ParseState.PARTIAL: self.config.endpoint_timeout_frames,
            ParseState.OUT_OF_GRAMMAR: self.config.out_of_grammar_timeout_frames,
        }[ParseState.PARTIAL if is_lead_in else self._parse_state]

    def _decode_utterance(self) -> None:
        self.prediction, parse_state = self._predict_from(self.utterance.start)
        self._decoded_until = self.utterance.now
        self._is_rejected_by_grammar = parse_state is ParseState.OUT_OF_GRAMMAR
        if parse_state is None:
            self._reject_ignored_lead_in()
        self._parse_state = parse_state or self._estimate_parse_state()

    def _reject_ignored_lead_in(self) -> None:
        """Abstain if the last phrase alone gives the same intent: a classifier takes "don't, stop" for "stop"."""
        utterance, intent = self.utterance, self.prediction.intent
        lead_in_frames = utterance.count_loud_frames(utterance.phrase_start)
        has_lead_in = utterance.ends_in_short_phrase and lead_in_frames >= self.config.min_syllable_frames
        if intent and has_lead_in and self._predict_from(utterance.phrase_start)[0].intent == intent:
            detail = str(RejectionReason.OUT_OF_GRAMMAR)
            self.prediction = replace(
                self.prediction, intent=None, slots=None, abstained=True, reason="low_confidence", detail=detail
            )

    def _estimate_parse_state(self) -> ParseState:
        """With no grammar, only a command as short as one word is certainly complete."""
        if self.prediction.abstained:
            return ParseState.OUT_OF_GRAMMAR
        is_one_word = self.utterance.count_loud_frames(self.utterance.voice_end) <= self.config.max_word_frames
        return ParseState.COMPLETE if is_one_word else ParseState.EXTENDABLE

    def _may_be_lead_in(self) -> bool:
        """Return whether the last phrase could be a word such as "don't", and is not a failed command."""
        utterance = self.utterance
        if utterance.is_too_short or not utterance.ends_in_short_phrase:
            return False
        is_whole_utterance = utterance.phrase_start == utterance.start
        prediction = self.prediction if is_whole_utterance else self._predict_from(utterance.phrase_start)[0]
        return (prediction.confidence or 0) < self.config.max_lead_in_confidence_ratio * self._threshold

    def _predict_from(self, start: int) -> tuple[Prediction, ParseState | None]:
        """Decode the audio since frame `start`. The parse state is None if the recognizer gives none."""
        if self.utterance.is_too_short:
            error = AudioError("no_speech", "the sound was too short for a word")
            return Prediction.from_error(error), ParseState.EXTENDABLE
        if self.utterance.voice_end - start > MAX_UTTERANCE_FRAMES:
            return Prediction.from_error(AudioError("too_long", TOO_LONG_MESSAGE)), None
        result = self._early_results.get((start, self.utterance.speech_end)) or self._recognize_from(start)
        prediction = build_prediction(result, self._calibration, self._threshold, self._context)
        if (states := result.parse_states) is None:
            return prediction, None
        return prediction, states.if_rejected if prediction.abstained else states.if_accepted

    def _recognize_from(self, start: int) -> RecognitionResult:
        return self._recognizer.recognize(self.get_audio(start))

    def get_audio(self, start: int) -> Waveform:
        """Return the audio since frame `start`, with its pre-roll."""
        frames = list(islice(reversed(self._audio), self.utterance.now - start + self.config.pre_roll_frames))
        return np.concatenate(frames[::-1])
