"""The Python interface for single clips."""

import json
from copy import copy
from functools import lru_cache

from numpy.typing import ArrayLike

from ..runtime.artifact.files import StoredModel
from ..runtime.audio.io import decode_array, decode_audio
from ..runtime.context import EMPTY_CONTEXT, ContextInput, parse_context
from ..runtime.errors import AudioError, UserError
from ..runtime.prediction import Prediction, build_prediction
from ..runtime.recognizers.loading import create_recognizer
from ..runtime.recognizers.protocol import Customization, Recognizer, WakeWord

__all__ = ["Prediction", "Predictor", "StoredModel", "validate_threshold"]

MAX_CACHED_GRAMMARS = 8


def validate_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"threshold must be between 0 and 1, not {threshold}")


class Predictor:
    """A loaded model. It is thread-safe, and never changes. `version` names the model in a log of utterances."""

    def __init__(self, model: StoredModel, version: str | None = None) -> None:
        self.card, self.context, self.version = (
            model.card,
            EMPTY_CONTEXT,
            version or model.card.provenance.version_label,
        )
        self._wake_word: WakeWord | None = None
        recognizer = create_recognizer(model)
        self.recognizer: Recognizer = recognizer
        self.list_names = recognizer.list_names  # those that a context can replace

        @lru_cache(MAX_CACHED_GRAMMARS)
        def get_recognizer(lists_json: str, wake_word: WakeWord | None) -> Recognizer:
            return recognizer.customize(Customization(json.loads(lists_json), wake_word))

        self._get_recognizer = get_recognizer

    def predict(
        self,
        audio: bytes | ArrayLike,
        threshold: float | None = None,
        *,
        sample_rate: float | None = None,
        context: ContextInput = None,
    ) -> Prediction:
        """Recognize `audio`: a file's bytes or, with `sample_rate`, an array (samples,) or (samples, channels).

        `context` is a dictionary or its JSON text, and applies to this call alone.
        """
        threshold, predictor = self.resolve_threshold(threshold), self.with_context(context)
        if isinstance(audio, bytes | bytearray | memoryview) == (sample_rate is not None):
            raise UserError("audio must be the bytes of an audio file, or an array with sample_rate=")
        try:
            waveform = decode_audio(audio) if sample_rate is None else decode_array(audio, sample_rate)  # type: ignore[arg-type]
        except AudioError as error:
            return Prediction.from_error(error)
        result = predictor.recognizer.recognize(waveform)
        return build_prediction(result, self.card.calibration, threshold, predictor.context)

    def with_context(self, context: ContextInput) -> "Predictor":
        """Return a predictor that shares this one's networks, with `context` on top of this one's."""
        if (context := parse_context(context)) == EMPTY_CONTEXT:
            return self
        context.validate_intents(self.card.intents)
        predictor = copy(self)
        predictor.context = self.context.narrow(context)
        if context.lists:
            predictor.recognizer = self._get_recognizer(json.dumps(predictor.context.lists), self._wake_word)
        return predictor

    def with_wake_word(self, text: str, is_required: bool = True) -> "Predictor":
        """Return a predictor that requires `text` before a command, or only allows it."""
        predictor = copy(self)
        predictor._wake_word = WakeWord(text, is_required)
        predictor.recognizer = self._get_recognizer(json.dumps(self.context.lists), predictor._wake_word)
        return predictor

    def resolve_threshold(self, threshold: float | None) -> float:
        """Return `threshold` after validating it, or the model's own for None."""
        validate_threshold(threshold)
        return self.card.calibration.threshold if threshold is None else threshold
