"""The sentences that express one command, for recordings that have a label and no transcript."""

from functools import cache
from itertools import islice

from slu.runtime.grammar.automaton import START_STATE, Automaton
from slu.runtime.grammar.command import Command, normalize_value

Words = tuple[str, ...]

MAX_EXPANSIONS = 300


def expand_command(automaton: Automaton, command: Command) -> list[Words]:
    """Return up to `MAX_EXPANSIONS` word sequences that parse as `command` without relaxed arcs, shortest first."""
    automaton = automaton.strict
    required_values = dict(command.key)

    @cache
    def expand_list(list_root: int, required_value: str | None) -> dict[frozenset[str], list[Words]]:
        """Return the words of the list's entries with the normalized `required_value`, or of all entries for None.

        They are grouped by the slots that an entry's context fills.
        """
        groups: dict[frozenset[str], list[Words]] = {}
        for entry in automaton.enumerate_list_entries(list_root).values():
            context_key = Command("", entry.context_slots).key
            if context_key <= command.key and required_value in (None, normalize_value(entry.value)):
                groups.setdefault(frozenset(dict(context_key)), []).append(tuple(entry.words))
        return groups

    def completes_command(state: int, filled_slots: frozenset[str]) -> bool:
        if state not in automaton.ends:
            return False
        slots = ((name, value) for name, value in command.slots if name.casefold() in filled_slots)
        return automaton.ends[state].with_slots(slots) == command

    @cache
    def expand_suffixes(state: int, filled_slots: frozenset[str]) -> list[Words]:
        """Return the word sequences that complete `command` from `state`, after a prefix that set `filled_slots`."""
        suffixes: dict[Words, None] = {}
        if completes_command(state, filled_slots):
            suffixes[()] = None
        for arc in automaton.arcs[state]:
            slot = arc.slot.casefold()
            if slot and slot not in required_values:
                continue
            groups: dict[frozenset[str], list[Words]] = {frozenset(): [(arc.input_label,)]}
            if arc.list_root:
                groups = expand_list(arc.list_root, required_values.get(slot))
            for context_slots, heads in groups.items():
                tails = expand_suffixes(arc.target, filled_slots | context_slots | {slot})
                suffixes |= dict.fromkeys(islice((head + tail for head in heads for tail in tails), MAX_EXPANSIONS))
        return sorted(suffixes, key=len)[:MAX_EXPANSIONS]

    return expand_suffixes(START_STATE, frozenset([""]))
