"""Linking: from the templates' automaton, whose calls name lists, to one whose calls lead to those lists' tries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .automaton import Arc, Automaton, ListEntry
from .builder import AutomatonBuilder, StepCounter
from .lists import ExpandedList, ListCall


@dataclass(frozen=True)
class Skeleton:
    """The compiled templates, without lists or relaxed arcs. An arc's nonzero `list_root` is a key of `calls`."""

    automaton: Automaton
    calls: Mapping[int, ListCall]

    def to_dict(self) -> dict[str, Any]:
        return {"automaton": self.automaton.to_dict(), "calls": [(key, vars(call)) for key, call in self.calls.items()]}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Skeleton":
        return cls(Automaton.from_dict(fields["automaton"]), {key: ListCall(**call) for key, call in fields["calls"]})


@dataclass
class Linker:
    """Builds one automaton, without relaxed arcs. `wildcard_roots` are its empty tries, by their required keywords."""

    skeleton: Skeleton
    lists: Mapping[str, ExpandedList]
    counter: StepCounter | None = None
    wildcard_roots: dict[tuple[str, ...], int] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._selection_keys: dict[int, str] = {}  # by call; calls that accept the same entries share a trie
        self._selections: dict[str, Sequence[ListEntry]] = {}
        self._wildcard_calls: set[int] = set()
        for index, call in self.skeleton.calls.items():
            slot_list = self.lists[call.list_key]
            if slot_list.is_wildcard:
                self._wildcard_calls.add(index)
                continue
            matches = list(map(call.match_context, slot_list.contexts))
            key = repr((call.list_key, call.keywords, call.zero_words, matches))
            if key not in self._selections:
                self._selections[key] = call.select_entries(slot_list)
                if self.counter:
                    self.counter.count_steps(len(self._selections[key]))
            if self._selections[key]:
                self._selection_keys[index] = key

    def link_closed_paths(self) -> AutomatonBuilder:
        """Return the paths that call neither a wildcard nor an empty list. States keep the skeleton's numbers."""
        source = self.skeleton.automaton
        return self._add_tries(
            AutomatonBuilder(self._select_closed_arcs(), dict(source.ends), priorities=dict(source.priorities))
        )

    def link_wildcard_paths(self) -> AutomatonBuilder:
        """Return the paths that call a wildcard and no empty list.

        Each state has a copy, `offset` higher, for the paths that have called a wildcard. Only copies are final.
        """
        if not self._wildcard_calls:
            return AutomatonBuilder()
        source, offset = self.skeleton.automaton, len(self.skeleton.automaton.arcs)
        arcs = self._select_closed_arcs() + [[] for _ in range(offset)]
        copied_states = set()
        for state, state_arcs in enumerate(source.arcs):
            wildcard_arcs = [
                arc._replace(target=arc.target + offset, is_wildcard=True)
                for arc in state_arcs
                if arc.list_root in self._wildcard_calls
            ]
            if state + offset in copied_states:
                arcs[state + offset] = [Arc(arc.target + offset, *arc[1:]) for arc in arcs[state]] + wildcard_arcs
            arcs[state] += wildcard_arcs
            copied_states.update([arc.target for arc in arcs[state + offset] or wildcard_arcs])
        ends = {state + offset: command for state, command in source.ends.items()}
        priorities = {state + offset: priority for state, priority in source.priorities.items()}
        return self._add_tries(AutomatonBuilder(arcs, ends, priorities=priorities))

    def _select_closed_arcs(self) -> list[list[Arc]]:
        allowed_calls = {0, *self._selection_keys}
        return [[arc for arc in arcs if arc.list_root in allowed_calls] for arcs in self.skeleton.automaton.arcs]

    def _add_tries(self, builder: AutomatonBuilder) -> AutomatonBuilder:
        """Remove dead ends from `builder`, and point each remaining call at its trie."""
        builder.prune_states(len(builder.arcs))
        roots: dict[str, int] = {}

        def get_root(call_index: int) -> int:
            if call_index in self._wildcard_calls:
                keywords = tuple(self.skeleton.calls[call_index].keywords)
                if keywords not in self.wildcard_roots:
                    self.wildcard_roots[keywords] = builder.add_state()
                return self.wildcard_roots[keywords]
            if (key := self._selection_keys[call_index]) not in roots:
                if self.counter:
                    self.counter.count_steps(sum(len(entry.words) for entry in self._selections[key]))
                roots[key] = builder.add_list(self._selections[key])
            return roots[key]

        for state_arcs in builder.arcs[:]:
            for index, arc in enumerate(state_arcs):
                if arc.list_root:
                    state_arcs[index] = arc._replace(list_root=get_root(arc.list_root))
        return builder
