"""The answer to one clip. Serving and evaluation both get it here."""

import json
from dataclasses import dataclass, fields
from typing import Any

from .card import Calibration
from .command import Value
from .confidence import probability, score
from .decode import AudioError
from .hearing import Doubt, Hearing


@dataclass(frozen=True)
class Prediction:
    intent: str | None = None
    best_guess: str | None = None
    confidence: float | None = None
    abstained: bool = True
    reason: str | None = None
    detail: str | None = None
    environment: str | None = None
    snr_db: float | None = None
    slots: dict[str, Value] | None = None
    text: str | None = None

    @classmethod
    def refusal(cls, error: AudioError) -> "Prediction":
        return cls(reason=error.reason, detail=str(error))

    def row(self) -> dict[str, Any]:
        """For a table, where the slots are JSON text."""
        return vars(self) | {"slots": None if self.slots is None else json.dumps(self.slots, ensure_ascii=False)}


# Each column's type in a table, by MLflow's name for it.
_KINDS: dict[object, str] = {float | None: "double", bool: "boolean"}
COLUMNS = {column.name: _KINDS.get(column.type, "string") for column in fields(Prediction)}


def answer(hearing: Hearing, calibration: Calibration, threshold: float) -> Prediction:
    command, confidence = hearing.commands[0], float(probability(score(hearing, calibration), calibration))
    common: dict[str, Any] = {
        "best_guess": command.intent,
        "confidence": confidence,
        "environment": hearing.environment,
        "snr_db": hearing.snr_db,
    }
    if confidence >= threshold:
        return Prediction(command.intent, abstained=False, slots=dict(command.slots), text=hearing.text, **common)
    doubt = hearing.doubt
    silent = doubt is Doubt.NO_SPEECH and hearing.logits[-1] >= hearing.logits[0]
    detail = f"{doubt}: {command}, and {hearing.commands[1]}" if doubt is Doubt.CLOSE_READINGS else str(doubt)
    return Prediction(reason="no_speech" if silent else "low_confidence", detail=detail, **common)
