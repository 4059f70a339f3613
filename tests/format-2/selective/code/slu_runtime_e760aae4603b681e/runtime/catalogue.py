"""What an automaton understands, for people to read."""

import random

from .automaton import Arc, Automaton
from .command import OUT_OF_SCOPE, Value, plain

EXAMPLES, TRIES = 3, 12


def slot_values(automaton: Automaton) -> dict[tuple[str, str], list[Value]]:
    """By intent and slot, each value once."""
    slots = [(command.intent, *slot) for command in automaton.ends.values() for slot in command.slots]
    calls = {
        (automaton.ends[end].intent, arc.slot, arc.enters)
        for arcs in automaton.arcs
        for arc in arcs
        if arc.enters and arc.slot
        for end in automaton.reached(arc.target) & automaton.ends.keys()
    }
    for intent, slot, root in sorted(calls):
        leaves = sorted(automaton.reached(root) & automaton.values.keys())
        slots += [(intent, slot, automaton.values[leaf]) for leaf in leaves]
    found: dict[tuple[str, str], dict[str, Value]] = {}
    for intent, slot, value in slots:
        if intent != OUT_OF_SCOPE:
            found.setdefault((intent, slot), {}).setdefault(plain(value), value)
    return {key: list(values.values()) for key, values in found.items()}


def examples(automaton: Automaton) -> dict[str, list[str]]:
    """A few sentences for each intent, the same each time. Each is drawn backwards from one of its ends."""
    rng = random.Random(0)
    arriving: dict[int, list[tuple[int, Arc]]] = {}
    for state in sorted(automaton.reached(0)):
        for arc in _as_written(automaton, state):
            arriving.setdefault(arc.target, []).append((state, arc))

    def sentence(state: int) -> str:
        text = ""
        while state:
            state, arc = rng.choice(arriving[state])
            text = arc.written + (value(arc.enters) if arc.enters else "") + text
        return text.strip()

    def value(state: int) -> str:
        while state not in automaton.values:
            arc = rng.choice(_as_written(automaton, state))
            state = arc.target
        return arc.written

    ends: dict[str, list[int]] = {}
    for state, command in automaton.ends.items():
        ends.setdefault(command.intent, []).append(state)
    drawn = {
        intent: dict.fromkeys(sentence(rng.choice(theirs)) for _ in range(TRIES)) for intent, theirs in ends.items()
    }
    return {intent: sorted(list(texts)[:EXAMPLES], key=len) for intent, texts in drawn.items()}


def _as_written(automaton: Automaton, state: int) -> list[Arc]:
    return [arc for arc in automaton.arcs[state] if not arc.loose]
