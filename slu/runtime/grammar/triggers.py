"""Adding Home Assistant's sentence triggers to a grammar at run time. Every `{list}` in a trigger is a wildcard."""

import re
from collections.abc import Iterator, Sequence

from ..context import ContextError
from .automaton import START_STATE, Arc
from .builder import AutomatonBuilder
from .command import Command
from .linking import Skeleton
from .list_expansion import MAX_VALUE_CHARACTERS, MAX_VALUE_EXPANSIONS
from .lists import ListCall
from .normalization import normalize_words
from .patterns import ValueExpander, parse_template

# Among a context's lists this key has the triggers' templates, and among a grammar's it has their wildcard.
TRIGGERS_KEY = "{sentence triggers}"
TRIGGER_INTENT = "SentenceTrigger"
MAX_TRIGGER_SENTENCES = 20_000
LIST_REFERENCE = re.compile(r"(?<!\\)\{[^{}]*\}")
WILDCARD_MARKER = "\ue000"  # a private-use character, which stands for a list reference during expansion


def expand_trigger(template: str, language: str) -> list[list[str]]:
    """Return each sentence of `template` as the texts around its wildcards, or raise `ValueError`.

    A sentence with no words of its own is omitted, since it would match any speech.
    """
    expander, expression = ValueExpander({}), parse_template(LIST_REFERENCE.sub(WILDCARD_MARKER, template))
    size = expander.measure_expression(expression)
    if size.expansion_count > MAX_VALUE_EXPANSIONS or size.max_length > MAX_VALUE_CHARACTERS:
        raise ValueError(
            f"it exceeds the limit of {MAX_VALUE_EXPANSIONS:,} sentences of {MAX_VALUE_CHARACTERS:,} characters"
        )
    sentences = [text.split(WILDCARD_MARKER) for text in expander.expand_expression(expression)]
    if not (sentences := [parts for parts in sentences if normalize_words(" ".join(parts), language)]):
        raise ValueError("it has no words of its own")
    return sentences


def add_triggers(skeleton: Skeleton, templates: object, language: str) -> Skeleton:
    """Return `skeleton` with a trie of the sentences of `templates`, whose wildcards call the list `TRIGGERS_KEY`.

    Each template is its own command, so that the model abstains between two similar triggers. Triggers rank last: the
    text is the same either way, and a context's limits on the model's own intent then still apply.
    """
    source, call_index = skeleton.automaton, max(skeleton.calls, default=0) + 1
    priorities = {state: source.priorities.get(state, 0) for state in source.ends}
    trigger_priority = max(priorities.values(), default=0) + 1
    builder = AutomatonBuilder([list(arcs) for arcs in source.arcs], dict(source.ends), priorities=priorities)
    children: dict[tuple[int, Arc], int] = {}
    calls = dict(skeleton.calls)
    for template, parts in _expand_triggers(templates, language):
        state = START_STATE
        for arc in _generate_arcs(parts, call_index, language):
            if (state, arc) not in children:
                children[state, arc] = builder.add_state()
                builder.arcs[state].append(arc._replace(target=children[state, arc]))
            state = children[state, arc]
        builder.ends.setdefault(state, Command(TRIGGER_INTENT, (("trigger", template),)))
        priorities[state] = trigger_priority
        if len(parts) > 1:
            calls[call_index] = ListCall(TRIGGERS_KEY)
    return Skeleton(builder.to_automaton(), calls)


def _expand_triggers(templates: object, language: str) -> list[tuple[str, list[str]]]:
    sentences: list[tuple[str, list[str]]] = []
    try:
        if not isinstance(templates, list) or not all(isinstance(template, str) for template in templates):
            raise ValueError("it must be an array of templates")
        for template in templates:
            sentences += [(template, parts) for parts in expand_trigger(template, language)]
            if len(sentences) > MAX_TRIGGER_SENTENCES:
                raise ValueError(f"the triggers exceed the limit of {MAX_TRIGGER_SENTENCES:,} sentences")
    except ValueError as error:
        raise ContextError(f"context.lists.{TRIGGERS_KEY}: {error}") from error
    return sentences


def _generate_arcs(parts: Sequence[str], call_index: int, language: str) -> Iterator[Arc]:
    """Yield arcs with no target. A part's last word outputs its text, so that sentences share their first arcs."""
    pending_text = ""  # spaces and punctuation, which have no arc of their own
    for index, text in enumerate(parts):
        if index:
            yield Arc(0, "", pending_text, call_index, f"wildcard{index}")
        pending_text = text
        if words := normalize_words(text, language):
            yield from (Arc(0, word) for word in words[:-1])
            yield Arc(0, words[-1], text)
            pending_text = ""
