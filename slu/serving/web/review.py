"""The routes through which the page reads and labels the log."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from ...runtime.context import validate_names
from ...runtime.errors import UserError
from ...runtime.grammar.command import OUT_OF_SCOPE
from ...runtime.schema import parse_value
from ..log.limits import MEGABYTE
from ..log.recorder import Recorder
from ..log.rows import LabelSource, LogRow, decode_slots, encode_slots
from .access import require_log_access
from .grammar_handle import GrammarHandle
from .limits import read_body
from .statistics import AnswerRates, Wording, compute_answer_rates, find_missing_wordings, to_search_key

MAX_LABEL_BYTES = 16 * 2**10
MAX_TEXT_CHARACTERS = 500
MAX_PAGE_SIZE = 100

FilterName = Literal["all", "unreviewed", "abstained", "answered", "reviewed"]
FILTERS: dict[FilterName, Callable[[LogRow], bool]] = {
    "all": lambda row: True,
    "unreviewed": lambda row: not row.is_reviewed,
    "abstained": lambda row: not row.model_intent,
    "answered": lambda row: bool(row.model_intent),
    "reviewed": lambda row: row.is_reviewed,
}


@dataclass(frozen=True)
class LabelRequest:
    """A correction needs a `text` that the grammar matches, or an `intent`, which may be `out_of_scope`."""

    action: Literal["confirm", "correct", "clear"]
    text: str
    intent: str
    speaker: str


@dataclass(frozen=True)
class Label:
    intent: str
    slots: dict[str, Any]
    text: str


@dataclass(frozen=True)
class Utterance:
    """`answer` is the model's, or None for an abstention. `label` is a person's, or None before a review."""

    id: str
    time: datetime
    label_source: LabelSource
    answer: Label | None
    label: Label | None
    speaker: str
    transcript: str
    confidence: float | None
    detail: str
    model_version: str


@dataclass(frozen=True)
class UtterancePage:
    total_count: int
    utterances: list[Utterance]


@dataclass(frozen=True)
class LogSummary:
    """`failure` says why the last utterance was not logged."""

    utterance_count: int
    reviewed_count: int
    megabytes: float
    max_megabytes: float
    failure: str | None
    speakers: list[str]
    answer_rates: AnswerRates
    missing_wordings: list[Wording]


@dataclass(frozen=True)
class SentenceMatch:
    labels: list[Label]
    next_words: list[str]


LABEL_SCHEMA = {
    "type": "object",
    "description": LabelRequest.__doc__,
    "required": ["action"],
    "properties": {
        "action": {"enum": ["confirm", "correct", "clear"]},
        **{name: {"type": "string", "maxLength": MAX_TEXT_CHARACTERS} for name in ("text", "intent", "speaker")},
    },
}


def create_review_router(handle: GrammarHandle, recorder: Recorder, token: str) -> APIRouter:
    def prepare_request(request: Request) -> None:
        require_log_access(request, token)
        recorder.wait_until_written()  # A client that has had an answer then finds it in the log.

    router, log = APIRouter(prefix="/log", dependencies=[Depends(prepare_request)]), recorder.log

    @router.get("/summary")
    def get_summary(utc_offset_minutes: Annotated[int, Query(gt=-24 * 60, lt=24 * 60)] = 0) -> LogSummary:
        rows = log.read_rows()
        return LogSummary(
            utterance_count=len(rows),
            reviewed_count=sum(row.is_reviewed for row in rows),
            megabytes=log.compute_size() / MEGABYTE,
            max_megabytes=log.read_max_megabytes(),
            failure=recorder.failure,
            speakers=sorted({row.speaker for row in rows if row.speaker}),
            answer_rates=compute_answer_rates(rows, timezone(timedelta(minutes=utc_offset_minutes))),
            missing_wordings=find_missing_wordings(rows, handle.get_parser()),
        )

    @router.get("/utterances")
    def list_utterances(
        show: FilterName = "all",
        search: str = "",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 20,
    ) -> UtterancePage:
        """Return a page of the log, newest first."""
        rows = sorted(filter(FILTERS[show], log.read_rows()), key=lambda row: row.path, reverse=True)
        if key := to_search_key(search):
            rows = [
                row for row in rows if key in to_search_key(f"{row.transcript} {row.text} {row.intent} {row.speaker}")
            ]
        return UtterancePage(len(rows), list(map(_to_utterance, rows[offset : offset + limit])))

    @router.get("/utterances/{utterance_id}/audio", response_class=Response)
    def get_audio(utterance_id: str) -> Response:
        return Response(log.read_audio(utterance_id), media_type="audio/wav")

    @router.put(
        "/utterances/{utterance_id}/label",
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": LABEL_SCHEMA}}}},
    )
    def set_label(utterance_id: str, label: Annotated[LabelRequest, Depends(_read_label_request)]) -> Utterance:
        return _to_utterance(log.update_row(utterance_id, lambda row: _apply_label(row, label, handle)))

    @router.delete("/utterances/{utterance_id}", status_code=204)
    def delete_utterance(utterance_id: str) -> None:
        log.delete_utterance(utterance_id)

    @router.get("/parse")
    def parse_sentence(text: Annotated[str, Query(max_length=MAX_TEXT_CHARACTERS)] = "") -> SentenceMatch:
        """Return what `text` means in the model's grammar, and the words that can continue it."""
        parser = handle.get_parser()
        labels = [Label(parse.command.intent, dict(parse.command.slots), text) for parse in parser.parse_text(text)]
        return SentenceMatch(labels, parser.list_next_words(text))

    return router


async def _read_label_request(request: Request) -> LabelRequest:
    body = await read_body(request, MAX_LABEL_BYTES)
    try:
        label: LabelRequest = parse_value(
            LabelRequest, {"text": "", "intent": "", "speaker": "", **json.loads(body)}, "label"
        )
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"the body is not a valid label: {error}") from error
    if max(map(len, (label.text, label.intent, label.speaker))) > MAX_TEXT_CHARACTERS:
        raise UserError(f"text, intent and speaker are limited to {MAX_TEXT_CHARACTERS} characters")
    return label


def _apply_label(row: LogRow, label: LabelRequest, handle: GrammarHandle) -> LogRow:
    if label.action == "clear":
        return row.without_label()
    if label.action == "confirm":
        if not row.model_intent:
            raise UserError(f"the model abstained, so there is no answer to confirm; correct it, or use {OUT_OF_SCOPE}")
        return row.with_label(row.model_intent, row.model_slots, row.model_text, label.speaker)
    if label.intent == OUT_OF_SCOPE:
        return row.with_label(OUT_OF_SCOPE, "", label.text, label.speaker)
    if label.intent:
        validate_names("intent", [label.intent], handle.predictor.card.intents, "an intent of this model")
    commands = [parse.command for parse in handle.get_parser().parse_text(label.text)]
    matches = [command for command in commands if label.intent in ("", command.intent)]
    if matches and len({command.intent for command in matches}) == 1:
        return row.with_label(matches[0].intent, encode_slots(dict(matches[0].slots)), label.text, label.speaker)
    if not label.intent:
        raise UserError(
            f"{label.text!r} {'has several meanings' if matches else 'matches no sentence'}; give an intent"
        )
    return row.with_label(label.intent, "", label.text, label.speaker)


def _to_utterance(row: LogRow) -> Utterance:
    return Utterance(
        id=str(row.id),
        time=row.recording_time,
        label_source=row.label_source,
        answer=Label(row.model_intent, decode_slots(row.model_slots), row.model_text) if row.model_intent else None,
        label=Label(row.intent, decode_slots(row.slots), row.text) if row.is_reviewed else None,
        speaker=row.speaker,
        transcript=row.transcript,
        confidence=_parse_confidence(row.confidence),
        detail=row.detail,
        model_version=row.model_version,
    )


def _parse_confidence(cell: str) -> float | None:
    """A spreadsheet may have written a decimal comma, or another number altogether."""
    try:
        confidence = float(cell.replace(",", "."))
    except ValueError:
        return None
    return confidence if 0 <= confidence <= 1 else None
