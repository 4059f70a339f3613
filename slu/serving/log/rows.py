"""One row of a log's manifest: an utterance, the model's answer, and its label."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from enum import StrEnum

from ...runtime.errors import UserError
from ...runtime.formatting import FORMULA_PREFIXES
from ...runtime.grammar.command import SlotValue
from ...runtime.prediction import Prediction

AUDIO_DIRECTORY = "audio"
# Only a file with such a path is ever served or deleted. Its id starts with the time, which a spreadsheet cannot alter.
AUDIO_PATH = re.compile(rf"{AUDIO_DIRECTORY}/(\d{{8}}T\d{{6}}\.\d{{6}}Z-[0-9a-f]{{6}})\.wav", re.ASCII)
UNKNOWN_VERSION = "unknown"
# A spreadsheet would convert such text to a number, a time or a Boolean.
CONVERTIBLE_TEXT = re.compile(r"[\d\W]+(e\d+|[ap]m)?|true|false", re.IGNORECASE)
UNESCAPED_COLUMNS = ("path", "time", "confidence")


class LabelSource(StrEnum):
    UNLABELED = "unlabeled"  # The model abstained, and nobody has reviewed it.
    MODEL = "model"
    CONFIRMED = "confirmed"
    CORRECTED = "corrected"


@dataclass(frozen=True, slots=True)
class LogRow:
    """The fields are the manifest's columns after `id`. `slots` and `model_slots` are JSON objects, or empty.

    `intent`, `slots` and `text` are the label. The `model_` fields are the answer, which no review changes.
    `other_cells` holds the columns that a user added.
    """

    path: str
    time: str = ""
    label_source: LabelSource = LabelSource.UNLABELED
    intent: str = ""
    slots: str = ""
    text: str = ""
    speaker: str = ""
    transcript: str = ""
    confidence: str = ""
    reason: str = ""
    detail: str = ""
    model_intent: str = ""
    model_slots: str = ""
    model_text: str = ""
    model_version: str = UNKNOWN_VERSION
    other_cells: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_prediction(cls, time: datetime, prediction: Prediction, version: str) -> "LogRow":
        intent, slots, text = prediction.intent or "", encode_slots(prediction.slots or {}), prediction.text or ""
        return cls(
            path=f"{AUDIO_DIRECTORY}/{time.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}-{secrets.token_hex(3)}.wav",
            time=time.isoformat(timespec="seconds"),
            label_source=LabelSource.UNLABELED if prediction.abstained else LabelSource.MODEL,
            intent=intent,
            slots=slots,
            text=text,
            transcript=prediction.transcript or "",
            confidence="" if prediction.confidence is None else f"{prediction.confidence:.4f}",
            reason=prediction.reason or "",
            detail=prediction.detail or "",
            model_intent=intent,
            model_slots=slots,
            model_text=text,
            model_version=version,
        )

    @classmethod
    def from_cells(cls, cells: Mapping[str, str]) -> "LogRow":
        """Parse a row, which a spreadsheet may have saved. Raise `UserError` for an invalid `label_source`."""
        values = {name: cells.get(name, "").removeprefix("'") for name in COLUMNS}
        values["path"] = values["path"].replace("\\", "/")
        other_cells = {name: cell for name, cell in cells.items() if name not in ("", "id", *COLUMNS)}
        label_source = _parse_label_source(values.pop("label_source").casefold(), values["intent"])
        return cls(label_source=label_source, other_cells=other_cells, **values)

    def to_cells(self) -> dict[str, str]:
        cells = {name: str(getattr(self, name)) for name in COLUMNS}
        escaped_cells = {name: _escape_cell(cell) for name, cell in cells.items() if name not in UNESCAPED_COLUMNS}
        return {"id": self.id or "", **cells, **escaped_cells, **self.other_cells}

    @property
    def id(self) -> str | None:
        """The audio file's stem, or None if a user added the row for a file of their own."""
        return match[1] if (match := AUDIO_PATH.fullmatch(self.path)) else None

    @property
    def recording_time(self) -> datetime:
        return datetime.fromisoformat(str(self.id).partition("-")[0])

    @property
    def is_reviewed(self) -> bool:
        return self.label_source in (LabelSource.CONFIRMED, LabelSource.CORRECTED)

    @property
    def is_edited(self) -> bool:
        """Whether the label was changed in a spreadsheet while `label_source` still says that it is the model's."""
        label, answer = (self.intent, self.slots, self.text), (self.model_intent, self.model_slots, self.model_text)
        return self.label_source is LabelSource.MODEL and label != answer

    @property
    def is_protected(self) -> bool:
        """Whether the row holds a person's work, and so is never evicted."""
        return self.is_reviewed or self.is_edited

    def with_label(self, intent: str, slots: str, text: str, speaker: str) -> "LogRow":
        """Return a copy with a person's label, which is a confirmation if it means what the model answered."""
        is_same_command = (intent, slots) == (self.model_intent, self.model_slots)
        source = LabelSource.CONFIRMED if is_same_command else LabelSource.CORRECTED
        return replace(self, label_source=source, intent=intent, slots=slots, text=text, speaker=speaker)

    def without_label(self) -> "LogRow":
        """Return the row as it was before any review."""
        row = self.with_label(self.model_intent, self.model_slots, self.model_text, "")
        return replace(row, label_source=LabelSource.MODEL if self.model_intent else LabelSource.UNLABELED)


COLUMNS = tuple(column.name for column in fields(LogRow) if column.name != "other_cells")


def encode_slots(slots: Mapping[str, SlotValue]) -> str:
    return json.dumps(slots, ensure_ascii=False, sort_keys=True) if slots else ""


def decode_slots(cell: str) -> dict[str, SlotValue]:
    try:
        slots = json.loads(cell or "{}")
    except (ValueError, RecursionError):
        slots = None
    if not isinstance(slots, dict):
        raise UserError(f'slots must be empty or a JSON object such as {{"room": "kitchen"}}, not {cell[:80]!r}')
    return slots


def _parse_label_source(cell: str, intent: str) -> LabelSource:
    """The model never labels an abstention, so an `intent` in an unlabeled row was typed by a person."""
    if not intent:
        return LabelSource.UNLABELED
    if cell not in ("", *LabelSource):
        raise UserError(f"label_source is {cell[:80]!r}; use one of {', '.join(LabelSource)}")
    return LabelSource.CORRECTED if cell == LabelSource.UNLABELED else LabelSource(cell or LabelSource.MODEL)


def _escape_cell(text: str) -> str:
    """Return `text` on one line, after an apostrophe if a spreadsheet would evaluate or convert it."""
    text = " ".join(text.split())
    return f"'{text}" if text.startswith(("'", *FORMULA_PREFIXES)) or CONVERTIBLE_TEXT.fullmatch(text) else text
