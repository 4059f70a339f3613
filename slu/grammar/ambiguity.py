"""Detection of ambiguous sentences, without enumerating the sentences.

The search follows together all the paths that one word sequence can take, as in the subset construction. Two prefixes
are equivalent, and only one is extended, if their paths have the same positions and the same grouping by slot values.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from slu.grammar.built_in import BUILT_IN_LOCATION
from slu.grammar.text import split_words
from slu.runtime.grammar.automaton import Automaton, AutomatonPath
from slu.runtime.grammar.command import Command

MAX_PATHS = 3_000_000
MAX_OVERLAP_PATHS = 200_000  # The search for notices may be incomplete.
MAX_OVERLAP_NOTICES = 3


class LocatedParse(NamedTuple):
    """A parse, with the file and line of its template."""

    command: Command
    text: str
    location: str


class Conflict(NamedTuple):
    """A word sequence with two parses that have different commands."""

    words: tuple[str, ...]
    first: LocatedParse
    second: LocatedParse


def find_ambiguities(automaton: Automaton, end_locations: Mapping[int, str]) -> list[str]:
    """Return an error message for each conflict. `end_locations` gives the file and line of each final state."""
    conflicts, is_complete = find_conflicts(automaton, end_locations, includes_same_text=True)
    errors = [
        f"{second.location}: {' '.join(words)!r} has two meanings: {second.command} here, "
        f"and {first.command} at {first.location}"
        for words, first, second in conflicts
    ]
    if not is_complete:
        location = end_locations[min(end_locations)]
        errors.append(f"{location}: the sentences overlap in more ways than the limit of {MAX_PATHS:,}")
    return errors


def describe_overlaps(automaton: Automaton, end_locations: Mapping[int, str]) -> list[str]:
    """Return a few notices about the sentences that the ranking of `automaton` resolves."""
    conflicts, _ = find_conflicts(automaton, end_locations, includes_same_text=True, max_paths=MAX_OVERLAP_PATHS)
    notices = [
        f"{second.location}: {' '.join(words)!r} has two meanings: {second.command} here, and {first.command} at "
        f"{first.location}. As in Home Assistant, it means {automaton.parse(words)[0].command}"
        for words, first, second in conflicts[:MAX_OVERLAP_NOTICES]
    ]
    if remaining_count := len(conflicts) - len(notices):
        notices.append(f"{remaining_count} more pairs of templates overlap, and are ranked as in Home Assistant")
    return notices


def find_conflicts(
    automaton: Automaton, end_locations: Mapping[int, str], includes_same_text: bool = False, max_paths: int = MAX_PATHS
) -> tuple[list[Conflict], bool]:
    """Return one conflict for each pair of locations, and whether the search finished within `max_paths`.

    A final state without a location is built in, and conflicts between two of those are omitted. Unless
    `includes_same_text`, so are conflicts between sentences with the same words, which leaves the homophones.
    """
    conflicts: dict[tuple[str, str], Conflict] = {}
    for words, paths in _generate_distinct_prefixes(replace(automaton, priorities={}), end_locations, max_paths):
        if paths is None:
            return list(conflicts.values()), False
        parses_by_command: dict[Command, LocatedParse] = {}
        final_paths = [path for path in paths if path.state in automaton.ends]
        for path in sorted(final_paths, key=lambda path: (path.state not in end_locations, path.state)):
            command = automaton.ends[path.state].with_slots(path.slots)
            location = end_locations.get(path.state, BUILT_IN_LOCATION)
            parses_by_command.setdefault(command, LocatedParse(command, path.text.strip(), location))
        parses = list(parses_by_command.values())
        for parse in parses[1:] if parses and parses[0].location != BUILT_IN_LOCATION else ():
            if includes_same_text or split_words(parse.text) != split_words(parses[0].text):
                first, second = (parse, parses[0]) if parse.location == BUILT_IN_LOCATION else (parses[0], parse)
                conflicts.setdefault((first.location, second.location), Conflict(words, first, second))
    return list(conflicts.values()), True


def _find_ancestors(automaton: Automaton, states: Collection[int]) -> set[int]:
    """Return `states`, and the states from which one of them is reachable."""
    sources: dict[int, list[int]] = {}
    for source, state_arcs in enumerate(automaton.arcs if states else ()):
        for arc in state_arcs:
            sources.setdefault(arc.target, []).append(source)
    queue = list(states)
    for state in queue:  # The loop appends to `queue`.
        queue += sources.pop(state, ())
    return set(queue)


def _generate_distinct_prefixes(
    automaton: Automaton, final_states: Collection[int], max_paths: int
) -> Iterator[tuple[tuple[str, ...], Sequence[AutomatonPath] | None]]:
    """Yield the words and paths of each distinct prefix that can reach one of `final_states`, shortest first.

    The paths are None beyond `max_paths`.
    """
    relevant_states = _find_ancestors(automaton, final_states)

    def is_relevant(path: AutomatonPath) -> bool:
        return (path.caller.target if path.caller else path.state) in relevant_states

    @cache
    def find_overlap_words(state: int) -> set[str]:
        """Return the next words from the list state `state` that lead to an entry that is a prefix of another."""
        return {
            arc.input_label
            for arc in automaton.arcs[state]
            if is_prefix_entry(arc.target) or find_overlap_words(arc.target)
        }

    def is_prefix_entry(state: int) -> bool:
        return "" in automaton.get_arcs_by_label(state) and len(automaton.arcs[state]) > 1

    def select_next_words(paths: Sequence[AutomatonPath]) -> list[str]:
        """Return the words to extend `paths` by. A list's words without an overlap are equivalent, so one suffices."""
        is_list_state = {path.state: path.caller is not None for path in paths}
        state_counts = Counter(word for state in is_list_state for word in automaton.get_arcs_by_label(state) if word)
        words = [word for word, count in state_counts.items() if count > 1]
        for state, is_in_list in is_list_state.items():
            unique_words = [word for word in automaton.get_arcs_by_label(state) if state_counts[word] == 1]
            required_words = find_overlap_words(state) if is_in_list else set(unique_words)
            words += [word for word in unique_words if word in required_words]
            words += [word for word in unique_words if word not in required_words][:1]
        return words

    queue: deque[tuple[tuple[str, ...], list[AutomatonPath]]] = deque([((), automaton.start())])
    visited_keys, path_count = set(), 0
    while queue:
        words, paths = queue.popleft()
        yield words, paths
        relevant_words = {
            word for path in paths if is_relevant(path) for word in automaton.get_arcs_by_label(path.state)
        }
        for word in filter(relevant_words.__contains__, select_next_words(paths)):
            next_paths = automaton.step(paths, word)
            path_count += len(next_paths)
            if path_count > max_paths:
                yield words, None
            if not any(map(is_relevant, next_paths)):
                continue
            if (key := _compute_equivalence_key(automaton, next_paths)) not in visited_keys:
                visited_keys.add(key)
                queue.append(((*words, word), next_paths))


def _compute_equivalence_key(automaton: Automaton, paths: Sequence[AutomatonPath]) -> frozenset:
    """Return the positions of `paths`, grouped by their slots.

    The key includes the number of parses, because a template's fixed slots can make a slot value significant.
    """
    positions_by_slots: dict[str, set] = {}
    for state, caller, slots, *_ in paths:
        if state not in automaton.values and (not caller or automaton.get_arcs_by_label(state).keys() != {""}):
            positions_by_slots.setdefault(repr(slots), set()).add((state, caller))
    # Two groups with the same positions already differ in their slots, and conflict at every final state.
    group_counts = Counter(map(frozenset, positions_by_slots.values()))
    capped_groups = ((positions, min(count, 2)) for positions, count in group_counts.items())
    return frozenset([len(automaton.get_parses(paths)), *capped_groups])
