"""Sentence templates with their lists and rules, as read from a file of either layout."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from hassil import Expression, Group

from slu.grammar.yaml_document import YamlValue
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.list_reading import ListDefinition
from slu.runtime.grammar.lists import REGISTRY_LISTS, ValueContext
from slu.runtime.grammar.patterns import parse_template as parse_template


class Priority(IntEnum):
    """Of two templates that match one sentence, Home Assistant prefers the one with the lower priority."""

    CUSTOM = 0
    BUILT_IN = 1


@dataclass(frozen=True)
class Pattern:
    """A parsed expression in hassil's template syntax, with its file and line, and its source `text`."""

    expression: Expression
    location: str
    text: str = ""


@dataclass(frozen=True)
class Template:
    """One sentence template. `command` holds its fixed slots, and the two contexts filter the values of its lists.

    `lists` are shared and `local_lists` are its block's own. With `keywords`, a sentence must contain one of them.
    `priority` is None in the flat layout, where nothing ranks overlapping sentences.
    """

    pattern: Pattern
    command: Command
    lists: Mapping[str, ListDefinition] = field(default_factory=lambda: dict.fromkeys(REGISTRY_LISTS, ()))
    local_lists: Mapping[str, ListDefinition] = field(default_factory=dict)
    rules: Mapping[str, Pattern | None] = field(default_factory=dict)
    required_context: ValueContext = field(default_factory=dict)
    excluded_context: ValueContext = field(default_factory=dict)
    keywords: Collection[str] = ()
    priority: Priority | None = None


def read_pattern(value: YamlValue, description: str) -> Pattern | None:
    """Parse `value` as a template. Return None if it is empty, or after reporting an error if it is invalid."""
    text = value.read_text(description, is_phrase=True)
    try:
        return Pattern(parse_template(text), value.location, text) if text else None
    except ValueError as error:
        value.add_error(str(error))
        return None


def is_empty_alternative(item: Expression) -> bool:
    """Return whether `item` is the empty side of `(a|)`, which hassil never matches, unlike that of `[a]`."""
    return isinstance(item, Group) and not item.items


def get_rule_texts(rules: Mapping[str, Pattern | None]) -> dict[str, str]:
    return {name: rule.text if rule else "" for name, rule in rules.items()}
