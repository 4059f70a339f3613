"""Validation of a template's references to lists and rules, before it is compiled."""

import re

from hassil import Expression, Group, ListReference, RuleReference

from slu.grammar.templates import Priority, Template, is_empty_alternative
from slu.runtime.grammar.list_reading import ListDefinition, NumberRange
from slu.runtime.grammar.lists import REGISTRY_LISTS
from slu.runtime.grammar.patterns import MAX_EXPRESSION_DEPTH, find_rule_error

INLINE_RANGE_PATTERN = re.compile(r"(-?\d{1,30}) ?\.\. ?(-?\d{1,30})(?: ?, ?(\d{1,30}))?")


def get_list_name(reference: ListReference) -> str:
    return reference.list_name.strip()


def get_slot_name(reference: ListReference) -> str:
    """Return the slot that `reference` fills, or the empty string for a capture, which only a response can use."""
    return "" if reference.is_capture else reference.slot_name.strip()


def resolve_list(reference: ListReference, template: Template, location: str) -> ListDefinition | None:
    """Return the inline range or the list that `reference` names, or None if `template` has no such list."""
    name = get_list_name(reference)
    if match := INLINE_RANGE_PATTERN.fullmatch(name):
        return NumberRange(location, int(match[1]), int(match[2]), int(match[3] or 1))
    return template.local_lists.get(name, template.lists.get(name))


def validate_references(template: Template, notices: list[str]) -> list[str]:
    """Return a message for each invalid reference, located at the sentence or rule that contains it.

    A reference that is valid here and not in Home Assistant is appended to `notices`.
    """
    errors: list[str] = []
    visited_rules: set[str] = set()

    def check_expression(expression: Expression, location: str, rule_stack: tuple[str, ...], depth: int) -> None:
        if depth > MAX_EXPRESSION_DEPTH:
            errors.append(f"{location}: rules and brackets nest deeper than the limit of {MAX_EXPRESSION_DEPTH}")
        elif isinstance(expression, Group):
            if template.priority is Priority.CUSTOM and any(map(is_empty_alternative, expression.items)):
                notices.append(f"{location}: Home Assistant never matches an empty alternative; write [a] for (a|)")
            for item in expression.items:
                check_expression(item, location, rule_stack, depth + 1)
        elif isinstance(expression, RuleReference):
            name = expression.rule_name
            if message := find_rule_error(name, rule_stack, template.rules):
                errors.append(f"{location}: {message}")
            elif name not in visited_rules and (rule := template.rules[name]):
                visited_rules.add(name)
                if name in REGISTRY_LISTS and not rule.location:
                    notices.append(
                        f"{location}: Home Assistant no longer has the rule <{name}> in this language, so it is read "
                        f"as {rule.text!r}; define it under `expansion_rules` before using the file there"
                    )
                check_expression(rule.expression, rule.location or location, (*rule_stack, name), depth + 1)
        elif isinstance(expression, ListReference):
            if message := _find_list_error(expression, template):
                errors.append(f"{location}: {message}")
            elif template.priority is Priority.CUSTOM and (cause := _find_hassil_conflict(expression)):
                notices.append(f"{location}: Home Assistant cannot load {{{expression.list_name}}}: {cause}")

    check_expression(template.pattern.expression, template.pattern.location, (), depth=0)
    return errors


def _find_list_error(reference: ListReference, template: Template) -> str | None:
    name = get_list_name(reference)
    if resolve_list(reference, template, "") is None:
        example = f"`lists: {{{name}: {{values: [one, another]}}}}`"
        return f"there is no list {{{name}}}; add its values in Home Assistant's layout, as in {example}"
    if reference.slot_name.strip() in (name, "") and INLINE_RANGE_PATTERN.fullmatch(name):
        return f"the range {{{name}}} needs a slot's name, as in {{{name}:level}}"
    return None


def _find_hassil_conflict(reference: ListReference) -> str | None:
    name = get_list_name(reference)
    if INLINE_RANGE_PATTERN.fullmatch(name) and "-" in name:
        return "an inline range cannot be negative there; define it under `lists`"
    is_range_misread = INLINE_RANGE_PATTERN.fullmatch(name) and not reference.is_inline_range
    if is_range_misread or name != reference.list_name or reference.slot_name != reference.slot_name.strip():
        return "remove the spaces inside its braces"
    return None
