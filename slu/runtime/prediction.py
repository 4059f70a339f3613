"""The answer for one clip: a command, or an abstention. Serving and evaluation both build it here."""

import json
from dataclasses import dataclass, fields
from typing import Any

from .confidence import Calibration, compute_score, to_probability
from .context import EMPTY_CONTEXT, Context
from .errors import AudioError
from .grammar.command import SlotValue
from .result import RecognitionResult, RejectionReason

REASON_CODES = {
    RejectionReason.NO_SPEECH: "no_speech",
    RejectionReason.ONLY_WAKE_WORD: "no_speech",
    RejectionReason.NO_WAKE_WORD: "no_wake_word",
}


@dataclass(frozen=True)
class Prediction:
    """The fields are the output columns of every interface, in order."""

    intent: str | None = None
    best_guess: str | None = None
    confidence: float | None = None
    abstained: bool = True
    reason: str | None = None
    detail: str | None = None
    environment: str | None = None
    snr_db: float | None = None
    slots: dict[str, SlotValue] | None = None
    text: str | None = None
    transcript: str | None = None

    @classmethod
    def from_error(cls, error: AudioError) -> "Prediction":
        return cls(reason=error.reason, detail=str(error))

    def to_row(self) -> dict[str, Any]:
        """Return the fields for a table, with `slots` as JSON text."""
        return vars(self) | {"slots": None if self.slots is None else json.dumps(self.slots, ensure_ascii=False)}


_MLFLOW_TYPES: dict[object, str] = {float | None: "double", bool: "boolean"}
COLUMNS = {field.name: _MLFLOW_TYPES.get(field.type, "string") for field in fields(Prediction)}


def build_prediction(
    result: RecognitionResult, calibration: Calibration, threshold: float, context: Context = EMPTY_CONTEXT
) -> Prediction:
    """Accept `result.best_command` if its calibrated confidence reaches `threshold`, and otherwise say why not."""
    if result.error:
        return Prediction.from_error(result.error)
    if result.rejection:
        detail = f'{result.rejection}: "{result.transcript}"' if result.transcript else str(result.rejection)
        reason_code = REASON_CODES.get(result.rejection, "low_confidence")
        return Prediction(confidence=0.0, reason=reason_code, detail=detail, transcript=result.transcript)
    command, confidence = result.commands[0], float(to_probability(compute_score(result, calibration), calibration))
    estimates: dict[str, Any] = {
        "best_guess": command.intent,
        "confidence": confidence,
        "environment": result.environment,
        "snr_db": result.snr_db,
        "transcript": result.transcript,
    }
    threshold = context.thresholds.get(command.intent, threshold)
    if confidence >= threshold and not context.is_active(command.intent):
        detail = f"the context has not activated the intent {command.intent}"
        return Prediction(reason="inactive_intent", detail=detail, **estimates)
    if confidence >= threshold:
        return Prediction(command.intent, abstained=False, slots=dict(command.slots), text=result.text, **estimates)
    if confidence >= calibration.threshold:
        detail = f"the confidence in {command} is {confidence:.3f}, under the requested threshold of {threshold:g}"
        return Prediction(reason="low_confidence", detail=detail, **estimates)
    reason = result.rejection_reason
    is_silent = reason is RejectionReason.NO_SPEECH and result.logits[-1] >= result.logits[0]
    detail = f"{reason}: {command}, and {result.commands[1]}" if reason is RejectionReason.AMBIGUOUS else str(reason)
    if result.transcript and not is_silent:
        separator = ";" if reason is RejectionReason.AMBIGUOUS else ":"
        detail += f'{separator} "{result.transcript}", nearest to "{result.text}"'
    return Prediction(reason="no_speech" if is_silent else "low_confidence", detail=detail, **estimates)
