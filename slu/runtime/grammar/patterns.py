"""Parsing hassil's template syntax within limits, and the expansion of a list value's template."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from hassil import (
    Alternative,
    Expression,
    Group,
    ListReference,
    Permutation,
    RuleReference,
    Sentence,
    TextChunk,
    parse_sentence,
    sample_expression,
)
from hassil.parser import ParseError

BRACKET_PAIRS = (("(", ")"), ("[", "]"), ("{", "}"), ("<", ">"))
MAX_TEMPLATE_CHARACTERS = 50_000
MAX_BRACKET_DEPTH = 40
MAX_EXPRESSION_DEPTH = 200
MAX_COUNT = 10**9  # Sizes saturate here, since nested rules can square them at each level.


class ExpansionSize(NamedTuple):
    expansion_count: int
    max_length: int  # characters


def parse_template(text: str) -> Expression:
    """Return the expression of `text`, or raise `ValueError` with a message that quotes it."""
    try:
        if len(text) > MAX_TEMPLATE_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_TEMPLATE_CHARACTERS:,} characters")
        unescaped_text = re.sub(r"\\.", "", text)
        if any(unescaped_text.count(opening) != unescaped_text.count(closing) for opening, closing in BRACKET_PAIRS):
            raise ValueError("its brackets do not match")
        depths = accumulate((char in "([") - (char in ")]") for char in re.findall(r"[][()]", unescaped_text))
        if max(depths, default=0) > MAX_BRACKET_DEPTH:
            raise ValueError(f"its brackets nest deeper than the limit of {MAX_BRACKET_DEPTH}")
        return parse_sentence(text).expression
    except (ValueError, ParseError, AssertionError) as error:
        raise ValueError(f"cannot read {text[:80]!r}: {str(error)[:120]}") from error


_parse_rule = lru_cache(1024)(parse_template)


class ValueExpander:
    """Expands the templates of list values. `rules` has the text of each expansion rule."""

    def __init__(self, rules: Mapping[str, str]) -> None:
        self._rule_texts = rules
        self._rules: dict[str, Sentence] = {}
        self._rule_sizes: dict[str, ExpansionSize] = {}

    def measure_expression(
        self, expression: Expression, rule_stack: tuple[str, ...] = (), depth: int = 0
    ) -> ExpansionSize:
        """Return the size of the expansions without enumerating them. An invalid reference raises `ValueError`."""
        if depth > MAX_EXPRESSION_DEPTH:
            raise ValueError(f"rules and brackets nest deeper than the limit of {MAX_EXPRESSION_DEPTH}")
        if isinstance(expression, TextChunk):
            return ExpansionSize(1, len(expression.original_text))
        if isinstance(expression, ListReference):
            raise ValueError(f"a list's value cannot refer to the list {{{expression.list_name}}}; use a rule")
        if isinstance(expression, RuleReference):
            return self._measure_rule(expression.rule_name, rule_stack, depth)
        assert isinstance(expression, Group)
        sizes = [self.measure_expression(item, rule_stack, depth + 1) for item in expression.items]
        counts, lengths = [size.expansion_count for size in sizes], [size.max_length for size in sizes]
        if isinstance(expression, Alternative):
            count, length = sum(counts), max(lengths)
        else:
            order_count = math.factorial(len(sizes)) if isinstance(expression, Permutation) else 1
            count, length = math.prod(counts) * order_count, max(sum(lengths), len(sizes))
        return ExpansionSize(min(count, MAX_COUNT), min(length, MAX_COUNT))

    def expand_expression(self, expression: Expression) -> list[str]:
        """Return the texts of an `expression` that has been measured."""
        return [" ".join(text.split()) for text in sample_expression(expression, expansion_rules=self._rules)]

    def _measure_rule(self, name: str, rule_stack: tuple[str, ...], depth: int) -> ExpansionSize:
        if name not in self._rule_sizes:
            if message := find_rule_error(name, rule_stack, self._rule_texts):
                raise ValueError(message)
            expression = _parse_rule(self._rule_texts[name])
            self._rule_sizes[name] = self.measure_expression(expression, (*rule_stack, name), depth + 1)
            self._rules[name] = Sentence(expression)
        return self._rule_sizes[name]


def find_rule_error(name: str, rule_stack: tuple[str, ...], rules: Mapping[str, object]) -> str | None:
    """Return why the rule `name` cannot be used inside the rules of `rule_stack`, or None if it can."""
    if name in rule_stack:
        cycle = " > ".join(f"<{rule}>" for rule in (*rule_stack[rule_stack.index(name) :], name))
        return f"the rule <{name}> refers to itself ({cycle})"
    if name not in rules:
        return f"there is no rule <{name}>; add `{name}: ...` under `expansion_rules`"
    return None if rules[name] else f"the rule <{name}> is empty or invalid"
