"""One speaker's turn. At each pause it is heard as a clip, and what that holds decides how long to wait for more."""

from collections import deque
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ..runtime.answer import Prediction
from ..runtime.decode import TOO_LONG, Decibels
from ..runtime.errors import AudioError
from ..runtime.hearing import Doubt
from ..runtime.progress import Progress
from ..runtime.samples import Waveform
from ..runtime.utterance import BRIEF, LONGEST, PATIENCE, Utterance, frames
from .predictor import Predictor

WAITS = {Progress.CLOSED: 0, Progress.OPEN: frames(1.1), Progress.BEGUN: PATIENCE, Progress.OTHER: frames(1.5)}
LEAD = frames(0.6)  # heard before an utterance, since a soft beginning passes for background
SYLLABLE, WORD = frames(0.1), frames(0.45)  # the least and the most that their loud parts last
SECOND_CHANCE = frames(12.0)  # What the sentences ruled out at a pause is heard again at its end, up to this length.
NEARLY = 0.8  # of the threshold: the confidence of a failed try at a command


class Turn:
    """`audio` has the stream's latest frames, and the caller keeps it up to date."""

    def __init__(self, start: int, audio: deque[Waveform], predictor: Predictor, threshold: float | None) -> None:
        self.utterance, self.prediction = Utterance(start), Prediction()
        self._audio, self._predictor, self._threshold = audio, predictor, predictor.threshold(threshold)
        self._progress, self._wait = Progress.BEGUN, PATIENCE
        self._paused_at = self._heard_until = start
        self._ruled_out = False

    def is_over_after(self, level: Decibels) -> bool:
        """Takes the next frame's level."""
        utterance = self.utterance
        utterance.add(level)
        if not utterance.paused:
            return False
        if self._paused_at < utterance.end:
            self._paused_at = utterance.now
            self._judge(afresh=self._progress is not Progress.OTHER)  # More words cannot make that a command.
        if utterance.now - utterance.ended >= self._wait:
            self.conclude()
        return utterance.now - utterance.ended >= self._wait

    def conclude(self) -> None:
        """Hear it once more if anything has been said since, however faintly."""
        utterance = self.utterance
        if self._heard_until < utterance.last_speech:
            self._judge(afresh=not self._ruled_out or utterance.end - utterance.start < SECOND_CHANCE)

    def _judge(self, afresh: bool) -> None:
        if afresh:
            self._hear()
        if self.utterance.drop_background() and self.prediction.abstained:
            self._hear()
        self._wait = PATIENCE if self.prediction.abstained and self._may_lead_in() else WAITS[self._progress]

    def _hear(self) -> None:
        utterance = self.utterance
        self.prediction, progress = self._predict_from(utterance.start)
        self._heard_until = utterance.now
        self._ruled_out = progress is Progress.OTHER
        self._progress = progress or self._without_sentences()

    def _without_sentences(self) -> Progress:
        """A classifier would take "don't ... stop" for its last word, and only a word or two is surely finished."""
        utterance, intent = self.utterance, self.prediction.intent
        led_in = utterance.end - utterance.resumed <= BRIEF and utterance.loud_frames(utterance.resumed) >= SYLLABLE
        if intent and led_in and self._predict_from(utterance.resumed)[0].intent == intent:
            refusal: dict[str, Any] = {"abstained": True, "reason": "low_confidence", "detail": str(Doubt.OTHER_WORDS)}
            self.prediction = replace(self.prediction, intent=None, slots=None, **refusal)
        if self.prediction.abstained:
            return Progress.OTHER
        return Progress.CLOSED if utterance.loud_frames(utterance.end) <= WORD else Progress.OPEN

    def _may_lead_in(self) -> bool:
        """Whether the last words could be "don't", which what follows must be heard with. A failed command is not."""
        utterance = self.utterance
        if utterance.is_blip or utterance.end - utterance.resumed > BRIEF:
            return False
        alone = self.prediction if utterance.resumed == utterance.start else self._predict_from(utterance.resumed)[0]
        return (alone.confidence or 0) < NEARLY * self._threshold

    def _predict_from(self, start: int) -> tuple[Prediction, Progress | None]:
        if self.utterance.is_blip:
            return Prediction.refusal(AudioError("no_speech", "the sound was too short for a word")), Progress.OPEN
        if self.utterance.end - start > LONGEST:
            return Prediction.refusal(AudioError("too_long", TOO_LONG)), None
        latest = list(islice(reversed(self._audio), self.utterance.now - start + LEAD))
        return self._predictor.predict_so_far(np.concatenate(latest[::-1]), self._threshold)
