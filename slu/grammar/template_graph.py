"""A template as a graph of text fragments, and their concatenation into whole words, as in `light[s]`."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from hassil import Alternative, Expression, Group, ListReference, Permutation, RuleReference, TextChunk

from slu.grammar.templates import Priority, Template, is_empty_alternative

START_NODE, END_NODE = 0, 1
SPACE = " "
INNER_SPACE = "\t"  # a space inside one run of text, which hassil counts as literal text
FRAGMENT_PATTERN = re.compile(r"\S+|[ \t]")
INNER_SPACE_PATTERN = re.compile(r"(?<=\S) (?=\S)")

Fragment = str | ListReference  # part of a word, a space, the empty string, or a list


class Token(NamedTuple):
    """A whole word or a list reference, the node that follows it, and the written `separator` before it."""

    content: Fragment
    next_node: int
    separator: str
    literal_length: int


class TemplateGraph:
    """The graph of one template. `count_steps` is given the units of work, and may raise to limit the total."""

    def __init__(self, template: Template, count_steps: Callable[[int], None]) -> None:
        self._rules, self._count_steps = template.rules, count_steps
        self._is_built_in = template.priority is Priority.BUILT_IN
        self._edges: list[list[tuple[Fragment, int]]] = [[], []]
        self._add_expression(template.pattern.expression, START_NODE, END_NODE)

    def find_next_tokens(self, node: int) -> list[Token]:
        """Return every token that can follow `node`. An empty token at `END_NODE` means that the sentence can end."""
        tokens: list[Token] = []
        stack, visited = [(node, "", "")], set()
        while stack:
            search_state = stack.pop()
            if search_state in visited:
                continue
            self._count_steps(1)
            visited.add(search_state)
            node, word, space = search_state
            ends_word = node == END_NODE
            for fragment, target in reversed(self._edges[node]):
                if isinstance(fragment, str) and not fragment.isspace():
                    stack.append((target, word + fragment, space))
                elif word:
                    ends_word = True
                elif isinstance(fragment, str):
                    stack.append((target, "", fragment))
                else:
                    tokens.append(Token(fragment, target, space and SPACE, 0))
            if ends_word:
                tokens.append(Token(word, node, space and SPACE, len(word) + (space == INNER_SPACE)))
        return tokens

    def _add_node(self) -> int:
        self._count_steps(1)
        self._edges.append([])
        return len(self._edges) - 1

    def _add_expression(self, expression: Expression | Fragment, source: int, target: int) -> None:
        if isinstance(expression, str) and not expression.isspace():
            self._count_steps(1)
            self._edges[source].append((expression, target))
        elif isinstance(expression, str | ListReference):
            # The fragment gets its own node, so that a word that ends at that node can be followed only by it.
            fragment_node = self._add_node()
            self._edges[source].append(("", fragment_node))
            self._edges[fragment_node].append((expression, target))
        elif isinstance(expression, TextChunk):
            text = INNER_SPACE_PATTERN.sub(INNER_SPACE, expression.original_text)
            self._add_sequence(FRAGMENT_PATTERN.findall(text), source, target)
        elif isinstance(expression, RuleReference):
            rule = self._rules[expression.rule_name]
            assert rule is not None
            self._add_expression(rule.expression, source, target)
        elif isinstance(expression, Alternative):
            for item in expression.items:
                if not (self._is_built_in and is_empty_alternative(item)):
                    self._add_expression(item, source, target)
        elif isinstance(expression, Permutation):
            self._add_permutation(expression.items, source, target)
        else:
            assert isinstance(expression, Group)
            self._add_sequence(expression.items, source, target)

    def _add_sequence(self, items: Sequence[Expression | Fragment], source: int, target: int) -> None:
        for item in items[:-1]:
            next_node = self._add_node()
            self._add_expression(item, source, next_node)
            source = next_node
        self._add_expression(items[-1] if items else "", source, target)

    def _add_permutation(self, items: Sequence[Expression], source: int, target: int) -> None:
        """Add `items` in any order, with one node for each subset of them: 2^n nodes instead of n! sequences."""
        indices = range(len(items))
        nodes: dict[frozenset[int], int] = {frozenset(): source, frozenset(indices): target}
        for subset_size in range(len(items)):
            for subset in map(frozenset, combinations(indices, subset_size)):
                for index in set(indices) - subset:
                    next_subset = subset | {index}
                    if next_subset not in nodes:
                        nodes[next_subset] = self._add_node()
                    self._add_expression(items[index], nodes[subset], nodes[next_subset])
