"""Expanded slot lists, and the selection of the entries that one template's reference to a list accepts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .automaton import ListEntry, Words
from .command import Slots

REGISTRY_LISTS = ("name", "area", "floor")  # Home Assistant fills these from its registries.

ValueContext = Mapping[str, Any]  # facts about a value, such as a device's domain


@dataclass(frozen=True)
class ExpandedList:
    """Every spoken form of a list's values. `context_indices` has the index in `contexts` of each of `entries`."""

    entries: Sequence[ListEntry] = ()
    context_indices: Sequence[int] = ()
    contexts: Sequence[ValueContext] = ()
    is_wildcard: bool = False

    @classmethod
    def from_entries(cls, entries: Sequence[ListEntry]) -> "ExpandedList":
        """Return a list of `entries` that have no context."""
        return cls(entries, [0] * len(entries), [{}])

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ExpandedList":
        entries = [ListEntry(tuple(words), text, value) for words, text, value, _ in fields["entries"]]
        return cls(entries, fields["context_indices"], fields["contexts"], fields["is_wildcard"])


@dataclass(frozen=True)
class ListCall:
    """A reference to the list `list_key`, with its template's conditions.

    With `keywords`, an entry must contain one. With `zero_words`, the spoken forms of a leading zero, a one-digit
    number is written with two digits, as minutes are.
    """

    list_key: str
    required_context: ValueContext = field(default_factory=dict)
    excluded_context: ValueContext = field(default_factory=dict)
    keywords: Sequence[str] = ()
    zero_words: Sequence[str] = ()

    def match_context(self, context: ValueContext) -> Slots | None:
        """Return the slots that a value with `context` fills, or None if the template rules that value out.

        A key that `context` lacks rules nothing out, since Home Assistant or another list may supply it.
        """
        for key, condition in self.excluded_context.items():
            if key in context and _is_among(_unwrap_value(context[key]), _unwrap_value(condition)):
                return None
        slots: Slots = ()
        for key, condition in self.required_context.items():
            if key not in context:
                continue
            actual, expected = _unwrap_value(context[key]), _unwrap_value(condition)
            if actual is None or (expected is not None and not _is_among(actual, expected)):
                return None
            if isinstance(condition, Mapping) and (slot := condition.get("slot")):
                slots += ((slot if isinstance(slot, str) else key, actual),)
        return slots

    def select_entries(self, slot_list: ExpandedList) -> list[ListEntry]:
        """Return the entries that this call accepts. Of those with the same words, the first is kept, as in hassil."""
        matches = list(map(self.match_context, slot_list.contexts))
        entries: dict[Words, ListEntry] = {}
        for entry, index in zip(slot_list.entries, slot_list.context_indices, strict=True):
            if (slots := matches[index]) is not None and (not self.keywords or has_keyword(entry.text, self.keywords)):
                entries.setdefault(tuple(entry.words), entry._replace(context_slots=slots) if slots else entry)
        return list(self._pad_numbers(entries.values()) if self.zero_words else entries.values())

    def _pad_numbers(self, entries: Collection[ListEntry]) -> Iterator[ListEntry]:
        for entry in entries:
            if len(entry.text) == 1 and entry.text.isdigit():
                for words in (entry.words, *((zero, *entry.words) for zero in self.zero_words)):
                    yield entry._replace(words=words, text=f"0{entry.text}")
            else:
                yield entry


def has_keyword(text: str, keywords: Collection[str]) -> bool:
    """Return whether a word of `text` is among the case-folded `keywords`."""
    return any(word.strip(".,;:!?") in keywords for word in text.casefold().split())


def _unwrap_value(value: Any) -> Any:
    return value.get("value") if isinstance(value, Mapping) else value


def _is_among(actual: object, expected: object) -> bool:
    return actual == expected or (isinstance(expected, list) and actual in expected)
