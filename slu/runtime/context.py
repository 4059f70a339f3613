"""A context: the active intents, replaced lists and per-intent thresholds of one request or stream."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from .errors import UserError
from .formatting import format_list
from .schema import Probability, parse_value

CONTEXT_KEYS = ("intents", "lists", "thresholds")
MAX_CONTEXT_CHARACTERS = 4_000_000


class ContextError(UserError):
    """The message starts with the offending key, such as `context.intents`."""


@dataclass(frozen=True)
class Context:
    """`intents` is None if all are active. `lists` holds JSON definitions, which the grammar validates."""

    intents: frozenset[str] | None = None
    lists: Mapping[str, Any] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def is_active(self, intent: str) -> bool:
        return self.intents is None or intent in self.intents

    def narrow(self, other: "Context") -> "Context":
        """Apply `other` on top. It replaces lists, but cannot activate an intent or lower a threshold of this one."""
        intents = self.intents if other.intents is None else frozenset(filter(self.is_active, other.intents))
        thresholds = {name: max(value, self.thresholds.get(name, 0)) for name, value in other.thresholds.items()}
        return Context(intents, {**self.lists, **other.lists}, {**self.thresholds, **thresholds})

    def validate_intents(self, model_intents: Collection[str]) -> None:
        validate_names("context.intents", self.intents or (), model_intents, "an intent of this model")
        validate_names("context.thresholds", self.thresholds, model_intents, "an intent of this model")


EMPTY_CONTEXT = Context()
ContextInput = Context | Mapping[str, Any] | str | bytes | None


def parse_context(source: ContextInput) -> Context:
    """Return the context in `source`: a mapping, or its JSON text. None and the empty string are the empty context."""
    if isinstance(source, Context):
        return source
    if source is None or source == "":
        return EMPTY_CONTEXT
    try:
        text = source if isinstance(source, str | bytes) else json.dumps(source, default=_to_json_type)
        if len(text) > MAX_CONTEXT_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_CONTEXT_CHARACTERS:,} characters")
        document = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
    except (ValueError, TypeError, RecursionError) as error:
        raise ContextError(f"context is not valid JSON: {error}") from error
    try:
        if not isinstance(document, dict):
            raise ValueError(f"context must be a JSON object with any of the keys {', '.join(CONTEXT_KEYS)}")
        validate_names("context", document, CONTEXT_KEYS, "a key of a context")
        intents = parse_value(list[str] | None, document.get("intents"), "context.intents")
        thresholds = parse_value(dict[str, Probability], document.get("thresholds", {}), "context.thresholds")
        if not isinstance(lists := document.get("lists", {}), dict):
            raise ValueError("context.lists must be an object, from each list's name to its values")
    except ValueError as error:
        raise ContextError(str(error)) from error
    return Context(None if intents is None else frozenset(intents), lists, thresholds)


def validate_names(key: str, names: Iterable[str], known_names: Collection[str], description: str) -> None:
    """Raise `ContextError` for the first of `names` that is not in `known_names`, with the closest one that is."""
    for name in sorted(set(names).difference(known_names)):
        matches = get_close_matches(name, known_names, 1)
        hint = (
            f"did you mean {matches[0]!r}?" if matches else f"there are: {format_list(sorted(known_names)) or 'none'}"
        )
        raise ContextError(f"{key}: {name[:80]!r} is not {description}; {hint}")


def _to_json_type(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"it has a value of type {type(value).__name__}")


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the key {key!r} appears twice")
        document[key] = value
    return document
