"""The conditions on a template's whole sentence: it has a required keyword, and it fills no slot twice."""

from collections.abc import Callable, Collection

from slu.grammar.list_table import ListTable
from slu.grammar.template_arcs import TemplateArcs
from slu.grammar.template_graph import START_NODE
from slu.runtime.grammar.automaton import Arc
from slu.runtime.grammar.lists import has_keyword

ConstraintState = tuple[int, frozenset[str], bool]  # a state, the filled slots, and whether a keyword is still needed


def find_repeated_slots(template: TemplateArcs) -> dict[str, bool]:
    """Return each slot that some path fills twice, and whether one of its references can only be the second."""
    maybe_filled: dict[int, frozenset[str]] = {START_NODE: frozenset()}
    always_filled = dict(maybe_filled)
    repeated_slots: dict[str, bool] = {}
    has_first_fill: dict[tuple[str, int], bool] = {}  # by a reference's slot and target
    for state in template.sort_states():
        for arc in template.arcs[state]:
            maybe, always = maybe_filled[state], always_filled[state]
            if slot := arc.slot.casefold():
                if slot in maybe:
                    repeated_slots[slot] = False
                has_first_fill[slot, arc.target] = has_first_fill.get((slot, arc.target), False) or slot not in always
                maybe, always = maybe | {slot}, always | {slot}
            maybe_filled[arc.target] = maybe_filled.get(arc.target, maybe) | maybe
            always_filled[arc.target] = always_filled.get(arc.target, always) & always
    return repeated_slots | {slot: True for (slot, _), is_first in has_first_fill.items() if not is_first}


def apply_constraints(
    template: TemplateArcs,
    unique_slots: Collection[str],
    keywords: Collection[str],
    table: ListTable,
    count_steps: Callable[[int], None],
) -> TemplateArcs:
    """Return the paths of `template` that fill each of `unique_slots` at most once, and have one of any `keywords`."""
    result = TemplateArcs()
    queue: list[ConstraintState] = [(START_NODE, frozenset(), bool(keywords))]
    numbers = {queue[0]: START_NODE}

    def add_arc(source: int, arc: Arc, filled_slots: frozenset[str], needs_keyword: bool) -> None:
        count_steps(1)
        if (target := (arc.target, filled_slots, needs_keyword)) not in numbers:
            numbers[target] = len(numbers)
            queue.append(target)
        result.arcs[source].append(arc._replace(target=numbers[target]))

    for source, (state, filled_slots, needs_keyword) in enumerate(queue):  # `add_arc` appends to `queue`.
        result.arcs[source] = []
        if state in template.final_states and not needs_keyword:
            result.final_states.add(source)
        for arc in template.arcs[state]:
            if (slot := arc.slot.casefold()) in filled_slots:
                continue
            next_slots = filled_slots | {slot} if slot in unique_slots else filled_slots
            add_arc(source, arc, next_slots, needs_keyword and not has_keyword(arc.output_text, keywords))
            if needs_keyword and arc.list_root:
                keyword_call = table.derive_call(arc.list_root, keywords=sorted(keywords))
                add_arc(source, arc._replace(list_root=keyword_call), next_slots, needs_keyword=False)
    return result
