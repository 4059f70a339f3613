"""The web application: its routes, its page, and its responses to errors."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from ...runtime.errors import UserError
from ..log.recorder import Recorder
from ..log.store import UnknownUtteranceError
from .access import SameOriginMiddleware
from .grammar_handle import GrammarHandle
from .limits import ClientLimiter
from .predict import create_predict_router
from .review import create_review_router
from .stream import STREAM_DESCRIPTION, create_stream_router

STATIC_DIRECTORY = Path(__file__).parent / "static"
ERROR_STATUSES = {UnknownUtteranceError: 404, UserError: 400, ClientDisconnect: 400, OSError: 507}


@dataclass(frozen=True)
class ModelInfo:
    """`examples` has a few sentences for each intent, and is empty for a classifier."""

    version: str
    intents: list[str]
    examples: dict[str, list[str]]
    threshold: float
    has_grammar: bool
    has_log: bool


def create_app(
    handle: GrammarHandle,
    threshold: float | None,
    recorder: Recorder | None,
    allowed_hosts: Collection[str],
    token: str,
) -> FastAPI:
    """`token` gives access to the log from another machine."""
    # FastAPI's documentation pages load their scripts from a CDN.
    app = FastAPI(title="slu", version="1", description=STREAM_DESCRIPTION, docs_url=None, redoc_url=None)
    app.add_middleware(SameOriginMiddleware, allowed_hosts=allowed_hosts)
    app.add_exception_handler(RequestValidationError, _report_invalid_parameter)  # type: ignore[arg-type]
    for error_type in ERROR_STATUSES:
        app.add_exception_handler(error_type, _report_error)

    limiter = ClientLimiter()
    app.include_router(create_predict_router(handle, threshold, limiter))
    app.include_router(create_stream_router(handle, threshold, limiter))
    if recorder:
        app.include_router(create_review_router(handle, recorder, token))

    @app.get("/model")
    def get_model_info() -> ModelInfo:
        predictor, parser = handle.predictor, handle.get_parser()
        active_intents = filter(predictor.context.is_active, predictor.card.intents)
        return ModelInfo(
            version=predictor.version,
            intents=predictor.card.intents,
            examples={intent: parser.examples[intent] for intent in active_intents if intent in parser.examples},
            threshold=predictor.resolve_threshold(threshold),
            has_grammar=parser.automaton is not None,
            has_log=recorder is not None,
        )

    @app.get("/", include_in_schema=False)
    def get_page() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / "index.html")

    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    return app


def _report_error(_: Request, error: Exception) -> Response:
    status = next(status for error_type, status in ERROR_STATUSES.items() if isinstance(error, error_type))
    detail = f"cannot use the log: {error.strerror or error}" if isinstance(error, OSError) else str(error)
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)


def _report_invalid_parameter(request: Request, error: RequestValidationError) -> Response:
    problems = [f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()]
    return _report_error(request, UserError("; ".join(problems)))
