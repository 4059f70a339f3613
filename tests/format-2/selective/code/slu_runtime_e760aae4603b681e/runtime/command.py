"""What a speaker means: an intent and its slots."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

Value = str | int | float | bool | list | dict
Slots = tuple[tuple[str, Value], ...]

OUT_OF_SCOPE = "out_of_scope"
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]\d\d)?")  # An exponent as spreadsheets write it: 2E1 is a seat.


def plain(value: Value) -> str:
    """One spelling for a value, however a manifest wrote it: 5 is `5.0`, and true is a spreadsheet's `TRUE`."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    if NUMBER.fullmatch(text) and len(text) < 16:
        return repr(float(text.replace(",", ".")))
    return text.casefold()


@dataclass(frozen=True)
class Command:
    """Two are equal if their intents and all their slots are."""

    intent: str
    slots: Slots = field(default=(), compare=False)
    key: frozenset[tuple[str, str]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", frozenset((name.casefold(), plain(value)) for name, value in self.slots))

    def filled(self, slots: Iterable[tuple[str, Value]]) -> "Command":
        """With more slots, which replace any of the same name."""
        named = {name.casefold(): (name, value) for name, value in (*self.slots, *slots)}
        return Command(self.intent, tuple(named.values()))

    def __str__(self) -> str:
        return f"{self.intent} {json.dumps(dict(self.slots), ensure_ascii=False)}" if self.slots else self.intent
