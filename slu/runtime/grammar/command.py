"""The meaning of an utterance: an intent and its slots."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

SlotValue = str | int | float | bool | list | dict
Slots = tuple[tuple[str, SlotValue], ...]

OUT_OF_SCOPE = "out_of_scope"
# An exponent must be in a spreadsheet's format (2E+01), because 2E1 may be an identifier such as a seat number.
NUMBER_PATTERN = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]\d\d)?")
MAX_NUMBER_LENGTH = 15  # characters; a float may not represent more digits exactly


def normalize_value(value: SlotValue) -> str:
    """Return the canonical text of `value`, so that 5 equals a manifest's `5.0` and true a spreadsheet's `TRUE`."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    if NUMBER_PATTERN.fullmatch(text) and len(text) <= MAX_NUMBER_LENGTH:
        return repr(float(text.replace(",", ".")))
    return text.casefold()


@dataclass(frozen=True)
class Command:
    """An intent and its slots. Equality compares `intent` and `key`, the set of normalized slot names and values."""

    intent: str
    slots: Slots = field(default=(), compare=False)
    key: frozenset[tuple[str, str]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        key = frozenset((name.casefold(), normalize_value(value)) for name, value in self.slots)
        object.__setattr__(self, "key", key)

    def with_slots(self, slots: Iterable[tuple[str, SlotValue]]) -> "Command":
        """Return a copy with `slots` added. Each replaces an existing slot of the same name, ignoring case."""
        slots_by_name = {name.casefold(): (name, value) for name, value in (*self.slots, *slots)}
        return Command(self.intent, tuple(slots_by_name.values()))

    def __str__(self) -> str:
        return f"{self.intent} {json.dumps(dict(self.slots), ensure_ascii=False)}" if self.slots else self.intent
