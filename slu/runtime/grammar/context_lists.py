"""Validation and expansion of the lists that a context supplies."""

import json
from collections.abc import Mapping
from functools import partial

from ..context import ContextError, validate_names
from .builder import StepCounter
from .list_expansion import ListExpander
from .list_reading import ListSource, read_list
from .lists import ExpandedList
from .normalization import normalize_words

LIST_KEYS = ("values", "range", "wildcard")
MAX_LIST_VALUES = 50_000


def expand_context_list(
    name: str, definition: object, rules: Mapping[str, str], language: str, counter: StepCounter
) -> ExpandedList:
    """Return the list that the JSON `definition` describes, or raise `ContextError` for its first invalid part."""
    errors: list[str] = []
    list_definition = read_list(name, [_create_source(f"context.lists.{name}", definition)], errors)
    if not errors:
        normalize = partial(normalize_words, language=language)
        expander = ListExpander(language, normalize, counter, errors, skips_unspoken_names=True)
        expanded_list = expander.expand_list(list_definition, rules)
    if errors:
        raise ContextError(errors[0])
    return expanded_list


def _create_source(key: str, definition: object) -> ListSource:
    try:
        data = json.loads(json.dumps(definition, ensure_ascii=False, allow_nan=False).encode())
    except (ValueError, TypeError, RecursionError) as error:
        raise ContextError(f"{key}: it is not valid JSON: {error}") from error
    if isinstance(data, list):
        data, values_key = {"values": data}, key
    elif isinstance(data, dict):
        validate_names(key, data, LIST_KEYS, "a key of a list")
        values_key = f"{key}.values"
    else:
        raise ContextError(f"{key}: a list must be an array of values, or an object with {', '.join(LIST_KEYS)}")
    value_count = len(data["values"]) if isinstance(data.get("values"), list) else 0
    if value_count > MAX_LIST_VALUES:
        raise ContextError(f"{key}: it has {value_count:,} values, over the limit of {MAX_LIST_VALUES:,}")
    return ListSource(data, key, [f"{values_key}[{index}]" for index in range(value_count)])
