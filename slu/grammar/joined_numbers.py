"""How a transducer may write two numbers that a template joins, as in `{0..9:a}.{0..9:b}` and `{1..12:h}:{0..59:m}`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product

from slu.runtime.decoding.spelling import Orthography
from slu.runtime.grammar.automaton import START_STATE, Arc, Automaton
from slu.runtime.grammar.orthography import extend_orthography

MAX_JOINED_NUMBERS = 2000


def add_joined_numbers(orthography: Orthography, automaton: Automaton, language: str) -> Orthography:
    """Return `orthography` with the decimals of `automaton`, and with its times as written with a point: `7.05`."""
    decimal_arcs, time_classes = [], []
    for first, separator, second in islice(_generate_joined_numbers(automaton), MAX_JOINED_NUMBERS):
        if separator == ":":
            minutes = " ".join(second) if second.startswith("0") else second
            time_classes.append([f"{first} {minutes}", f"{first}.{second}"])
        else:
            decimal_arcs.append(Arc(START_STATE, output_text=first + separator + second))
    orthography = extend_orthography(orthography, Automaton([decimal_arcs], {}, {}), language)
    return replace(orthography, equivalents=[*orthography.equivalents, *time_classes])


def _generate_joined_numbers(automaton: Automaton) -> Iterator[tuple[str, str, str]]:
    """Yield the two numbers and the separator of each time, and of each decimal whose separator is spoken."""
    arcs, root_pairs = automaton.arcs, set()
    for first in (arc for state_arcs in arcs for arc in state_arcs if arc.list_root):
        for arc in arcs[first.target]:
            if arc.list_root and arc.output_text == ":":
                root_pairs.add((first.list_root, ":", arc.list_root))
            elif arc.input_label and arc.output_text in (".", ","):
                second_roots = [second.list_root for second in arcs[arc.target] if second.list_root]
                root_pairs.update((first.list_root, arc.output_text, root) for root in second_roots)
    for first_root, separator, second_root in sorted(root_pairs):
        yield from product(_list_numbers(automaton, first_root), separator, _list_numbers(automaton, second_root))


def _list_numbers(automaton: Automaton, list_root: int) -> list[str]:
    texts = dict.fromkeys(entry.text for entry in automaton.enumerate_list_entries(list_root).values())
    return [text for text in texts if text.removeprefix("-").isdecimal()]
