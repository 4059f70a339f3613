"""The word automaton of one template."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hassil import ListReference

from slu.grammar.list_table import ListTable
from slu.grammar.references import get_slot_name, resolve_list
from slu.grammar.template_graph import START_NODE, TemplateGraph, Token
from slu.grammar.templates import Template
from slu.grammar.vocabulary import Vocabulary
from slu.runtime.grammar.automaton import Arc, Words
from slu.runtime.grammar.list_reading import NumberRange
from slu.runtime.grammar.normalization import DECIMAL_POINT_LANGUAGES, get_base_language, verbalize_number


@dataclass
class TemplateArcs:
    """The outgoing `arcs` by local state. The start state is `START_NODE`."""

    arcs: dict[int, list[Arc]] = field(default_factory=dict)
    final_states: set[int] = field(default_factory=set)

    def sort_states(self) -> list[int]:
        """Return the reachable states in a topological order."""
        order, visited = [], {START_NODE}
        stack = [(START_NODE, reversed(self.arcs[START_NODE]))]
        while stack:
            for arc in stack[-1][1]:
                if arc.target not in visited:
                    visited.add(arc.target)
                    stack.append((arc.target, reversed(self.arcs[arc.target])))
                    break
            else:
                order.append(stack.pop()[0])
        return order[::-1]

    def prune_dead_arcs(self) -> int:
        """Remove the arcs that reach no final state, and return the number of arcs in the longest remaining path."""
        max_lengths = dict.fromkeys(self.final_states, 0)
        for state in reversed(self.sort_states()):
            self.arcs[state] = [arc for arc in self.arcs[state] if arc.target in max_lengths]
            if self.arcs[state]:
                max_lengths[state] = 1 + max([max_lengths[arc.target] for arc in self.arcs[state]])
        return max_lengths.get(START_NODE, 0)


class Transition(NamedTuple):
    """What is spoken between two nodes: any `words`, and then any list call."""

    words: Words
    call_index: int
    slot: str
    next_node: int


class TemplateCompiler:
    """The states are the nodes of the template's `TemplateGraph`, and negative numbers inside one transition."""

    def __init__(
        self, template: Template, vocabulary: Vocabulary, table: ListTable, count_steps: Callable[[int], None]
    ) -> None:
        self._template, self._vocabulary, self._table = template, vocabulary, table
        self._graph = TemplateGraph(template, count_steps)
        self._result = TemplateArcs()
        self._calls: dict[int, tuple[int, bool]] = {}  # by a reference's `id`: its index, and whether it is a range
        self._follows_range: dict[int, bool] = {}  # by each node that follows a list

    def compile_arcs(self) -> TemplateArcs:
        arcs, stack = self._result.arcs, [START_NODE]
        while stack:
            if (state := stack.pop()) not in arcs:
                arcs[state] = []
                for transition, (text, literal_length) in self._find_transitions(state).items():
                    self._add_transition(state, transition, text, literal_length)
                    stack.append(transition.next_node)
        self._result.final_states.discard(START_NODE)
        return self._result

    def _find_transitions(self, state: int) -> dict[Transition, tuple[str, int]]:
        """Return the written text and literal length of each transition from `state`, and record if it is final.

        Of several written forms, as in `{area}[ ]lamp`, one that starts with a space is preferred.
        """
        transitions: dict[Transition, tuple[str, int]] = {}
        tokens = self._graph.find_next_tokens(state)
        for token in tokens:  # The loop appends to `tokens`.
            content, next_node, separator, length = token
            if isinstance(content, ListReference):
                options = list(self._generate_calls(state, content, token))
            elif words := self._vocabulary.register_words(content):
                options = [(Transition(words, 0, "", next_node), separator + content)]
            elif content:  # The token is only punctuation, which becomes part of the next token's separator.
                tokens += [
                    after._replace(
                        separator=separator + content + after.separator, literal_length=length + after.literal_length
                    )
                    for after in self._graph.find_next_tokens(next_node)
                ]
                continue
            else:
                self._result.final_states.add(state)
                continue
            for transition, text in options:
                known = transitions.get(transition)
                if not known or (text[:1] == " ", length) > (known[0][:1] == " ", known[1]):
                    transitions[transition] = text, length
        return transitions

    def _generate_calls(self, state: int, reference: ListReference, token: Token) -> Iterator[tuple[Transition, str]]:
        """Yield each transition that calls `reference`, with its text. Numbers are joined as a time or a decimal."""
        if id(reference) not in self._calls:
            is_range = isinstance(resolve_list(reference, self._template, ""), NumberRange)
            self._calls[id(reference)] = self._table.add_reference(reference, self._template), is_range
        (call_index, is_range), separator = self._calls[id(reference)], token.separator
        self._follows_range.setdefault(token.next_node, is_range)
        spoken_separators: Sequence[Words] = [()]
        if is_range and state in self._follows_range:
            if not separator:  # hassil would read the digits of two numbers as one.
                separator = " "
            elif separator == ":":
                call_index = self._table.derive_call(call_index, zero_words=self._list_zero_words())
            elif separator in (".", ",") and self._follows_range[state]:
                spoken_separators = self._verbalize_separator(separator)
        for words in spoken_separators:
            yield Transition(words, call_index, get_slot_name(reference), token.next_node), separator

    def _list_zero_words(self) -> list[str]:
        text = "0 oh" if get_base_language(self._vocabulary.language) == "en" else "0"
        return list(self._vocabulary.register_words(text))

    def _verbalize_separator(self, separator: str) -> list[Words]:
        """Return the spoken forms of a point or comma between two numbers.

        Where the decimal separator is a comma, a point may also separate hours and minutes, and is then not spoken.
        """
        language = self._vocabulary.language
        decimal_words = self._vocabulary.register_words(" ".join(verbalize_number("2.5", language)[0][1:-1]))
        if get_base_language(language) in DECIMAL_POINT_LANGUAGES:
            return [decimal_words if separator == "." else ()]
        return [decimal_words, ()] if separator == "." else [decimal_words]

    def _add_transition(self, state: int, transition: Transition, text: str, literal_length: int) -> None:
        """Add one arc for each word and one for any call. The first arc outputs `text`."""
        arcs, target = self._result.arcs, transition.next_node
        labels = [(word, 0, "") for word in transition.words]
        if transition.call_index:
            labels.append(("", transition.call_index, transition.slot))
        for word, call_index, slot in labels[:0:-1]:
            inner_state = -len(arcs)
            arcs[inner_state] = [Arc(target, word, "", call_index, slot)]
            target = inner_state
        word, call_index, slot = labels[0]
        literal_length = 0 if self._template.priority is None else literal_length
        arcs[state].append(Arc(target, word, text, call_index, slot, False, literal_length))
