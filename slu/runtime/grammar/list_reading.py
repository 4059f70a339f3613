"""Reading a slot list's definition from plain data, which a sentence file or a context supplies."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .command import SlotValue
from .lists import REGISTRY_LISTS, ValueContext

RANGE_KEYS = "from to step type fractions multiplier digits words words_language".split()
VALUE_KEYS = "in out context metadata".split()
FRACTION_DENOMINATORS = {"": 1, "halves": 2, "tenths": 10}
MAX_MULTIPLIER = 1e100
ESCAPE_PATTERN = re.compile(r"\\(\W)")
SYNTAX_PATTERN = re.compile(r"[][(){}<>|]")
# What a device's name does not have: alternatives, rules, lists, a leading optional part, or an optional suffix.
NAME_SYNTAX_PATTERN = re.compile(r"[|;<{]|(?<! )\[")


class ListSource(NamedTuple):
    """One file's or context's definition of a list. `value_locations` has the location of each of its values."""

    data: Mapping[str, Any]
    location: str
    value_locations: Sequence[str]


@dataclass(frozen=True)
class ListValue:
    """One value, whose `text` is a template unless `is_literal`. If `output` is None, the slot holds the text."""

    location: str
    text: str
    is_literal: bool
    output: SlotValue | None = None
    context: ValueContext = field(default_factory=dict)


@dataclass(frozen=True)
class NumberRange:
    """The numbers from `first` to `last`, inclusive.

    `denominator` is 2 for halves and 10 for tenths. Unless `allows_digits`, hassil matches only numbers in words.
    """

    location: str = field(compare=False)
    first: int
    last: int
    step: int = 1
    denominator: int = 1
    multiplier: float = 1
    allows_digits: bool = True


@dataclass(frozen=True)
class Wildcard:
    """Any words."""


ListDefinition = Sequence[ListValue] | NumberRange | Wildcard


def read_list(name: str, sources: Sequence[ListSource], errors: list[str]) -> ListDefinition:
    """Merge `sources` key by key and read the result, as hassil does: `values` override `range`, and that `wildcard`.

    An invalid part is omitted, and appends a message that starts with its location to `errors`.
    """
    if value_sources := [source for source in sources if "values" in source.data]:
        return [value for source in value_sources for value in _read_values(name, source, errors)]
    if range_sources := [source for source in sources if "range" in source.data]:
        try:
            return _read_range(name, range_sources)
        except ValueError as error:
            errors.append(f"{range_sources[-1].location}: {error}")
            return []
    if [source.data["wildcard"] for source in sources if "wildcard" in source.data][-1:] == [True]:
        return Wildcard()
    errors.append(f"{sources[-1].location}: the list {name!r} needs `values`, a `range` or `wildcard: true`")
    return []


def is_literal_name(list_name: str, text: str) -> bool:
    """Return whether the brackets in the value `text` belong to a name, as in `Desk Lamp (Left)` or `Fan [Attic]`."""
    return list_name in REGISTRY_LISTS and _has_syntax(text) and not NAME_SYNTAX_PATTERN.search(text)


def _has_syntax(text: str) -> bool:
    return bool(SYNTAX_PATTERN.search(ESCAPE_PATTERN.sub("", text)))


def _read_values(name: str, source: ListSource, errors: list[str]) -> list[ListValue]:
    if not isinstance(items := source.data["values"], list):
        errors.append(f"{source.location}: `values` must be a list, got {_quote_value(items)}")
        return []
    values = []
    for item, location in zip(items, source.value_locations, strict=True):
        try:
            values.append(_read_value(name, item, location))
        except ValueError as error:
            errors.append(f"{location}: {error}")
    return values


def _read_value(list_name: str, item: object, location: str) -> ListValue:
    fields = _read_fields(item, "a value", VALUE_KEYS) if isinstance(item, Mapping) else {"in": item}
    if "in" not in fields:
        raise ValueError("the value needs `in`, its spoken form")
    if not isinstance(spoken := fields["in"], str | int | float):
        raise ValueError(f"a value must be text or a number, got {_quote_value(spoken)}")
    text = " ".join(unicodedata.normalize("NFC", spoken).split()) if isinstance(spoken, str) else json.dumps(spoken)
    is_literal = not _has_syntax(text) or (isinstance(item, str) and is_literal_name(list_name, text))
    output: Any = item if isinstance(item, int | float) else fields.get("out")
    context = _read_fields(fields.get("context") or {}, "`context`")
    return ListValue(location, ESCAPE_PATTERN.sub(r"\1", text) if is_literal else text, is_literal, output, context)


def _read_range(name: str, sources: Sequence[ListSource]) -> NumberRange:
    options: dict[str, Any] = {}
    for source in sources:
        options |= _read_fields(source.data["range"], f"the range of {name!r}", RANGE_KEYS)
    bounds = options.get("from"), options.get("to"), options.get("step", 1)
    try:
        first, last, step = (int(str(bound).removesuffix(".0")) for bound in bounds)
    except ValueError:
        raise ValueError(
            f"the range of {name!r} needs whole numbers for `from`, `to` and `step`, got {_quote_value(options)}"
        ) from None
    denominator = FRACTION_DENOMINATORS.get(str(options.get("fractions") or ""))
    multiplier = 1 if options.get("multiplier") is None else options["multiplier"]
    if not denominator or not isinstance(multiplier, int | float) or not abs(multiplier) < MAX_MULTIPLIER:
        raise ValueError(
            f"in the range of {name!r}, `fractions` must be halves or tenths, and `multiplier` a number, "
            f"got {_quote_value(options)}"
        )
    allows_digits = options.get("digits") is not False
    return NumberRange(sources[-1].location, first, last, step, denominator, multiplier, allows_digits)


def _read_fields(data: object, description: str, allowed_keys: Sequence[str] = ()) -> Mapping[str, Any]:
    if not isinstance(data, Mapping):
        raise ValueError(f"{description} must be a mapping of `name: value`, got {_quote_value(data)}")
    for key in data if allowed_keys else ():
        if key not in allowed_keys:
            raise ValueError(
                f"{description} has the unknown key {_quote_value(key)}; the keys are {', '.join(sorted(allowed_keys))}"
            )
    return data


def _quote_value(value: object) -> str:
    return repr(value)[:120]
