"""Choosing among the models of one Wyoming service, by a request's language or model name."""

from collections.abc import Sequence

from ..runtime.errors import UserError
from .handle import ModelHandle

DEFAULT_LANGUAGE = "en"  # of a model that was trained without one


def get_language(handle: ModelHandle) -> str:
    """Return the model's language tag as Home Assistant writes it, such as `pt-BR`."""
    return (handle.predictor.card.provenance.language or DEFAULT_LANGUAGE).replace("_", "-")


def get_name(handle: ModelHandle) -> str:
    return handle.predictor.card.provenance.name


def validate_languages(handles: Sequence[ModelHandle]) -> None:
    handles_by_language: dict[tuple[str, ...], ModelHandle] = {}
    for handle in handles:
        if (first := handles_by_language.setdefault(_split_tag(get_language(handle)), handle)) is not handle:
            raise UserError(
                f"the models {get_name(first)} and {get_name(handle)} both have the language {get_language(handle)}, "
                "and Home Assistant chooses by language alone. Serve one of them with another --uri."
            )


def select_handle(handles: Sequence[ModelHandle], language: str | None, name: str | None) -> ModelHandle:
    """Return the model for `language`, or raise `UserError`. Ties, as with no `language`, go to the first model.

    `name` counts only if a model of that language has it, since clients send the names of other services' models.
    """
    subtags = _split_tag(language or "")

    def is_compatible(handle: ModelHandle) -> bool:
        if not language or (len(handles) == 1 and not handle.predictor.card.provenance.language):
            return True
        return _split_tag(get_language(handle))[0] == subtags[0]

    def rank_handle(handle: ModelHandle) -> tuple[bool, ...]:
        model_subtags = _split_tag(get_language(handle))
        return get_name(handle) == name, model_subtags == subtags, model_subtags == subtags[:1]

    if not (candidates := list(filter(is_compatible, handles))):
        languages = ", ".join(map(get_language, handles))
        raise UserError(f"no model has the language {language!r:.40}; this service has {languages}")
    return max(candidates, key=rank_handle)


def _split_tag(language: str) -> tuple[str, ...]:
    return tuple(language.casefold().replace("_", "-").split("-"))
