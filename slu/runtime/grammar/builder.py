"""Incremental construction of an automaton, with a limit on the work that it takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .automaton import START_STATE, Arc, Automaton, ListEntry
from .command import Command, Slots, SlotValue

MAX_BUILD_STEPS = 1_000_000


class StepLimitError(Exception):
    """Building the automaton took more steps than its `StepCounter` allows."""


@dataclass
class StepCounter:
    remaining_steps: int = MAX_BUILD_STEPS

    def count_steps(self, step_count: int = 1) -> None:
        """Subtract `step_count` from `remaining_steps`, and raise `StepLimitError` if the result is negative."""
        self.remaining_steps -= step_count
        if self.remaining_steps < 0:
            raise StepLimitError


@dataclass
class AutomatonBuilder:
    """A mutable `Automaton`. Outside lists, each arc that is not relaxed must lead to a state with a higher number."""

    arcs: list[list[Arc]] = field(default_factory=lambda: [[]])
    ends: dict[int, Command] = field(default_factory=dict)
    values: dict[int, SlotValue] = field(default_factory=dict)
    priorities: dict[int, int] = field(default_factory=dict)
    context_slots: dict[int, Slots] = field(default_factory=dict)

    def to_automaton(self) -> Automaton:
        """Return an automaton that shares this builder's containers."""
        return Automaton(self.arcs, self.ends, self.values, self.priorities, self.context_slots)

    def add_state(self) -> int:
        self.arcs.append([])
        return len(self.arcs) - 1

    def add_list(self, entries: Iterable[ListEntry], root: int | None = None) -> int:
        """Add a trie of `entries` at `root` or at a new state, and return its root.

        Each entry ends in an epsilon arc that outputs its text.
        """
        root = self.add_state() if root is None else root
        arcs = self.arcs
        children: dict[tuple[int, str], int] = {}
        for entry in entries:
            state = root
            for word in entry.words:
                if (child := children.get((state, word))) is None:
                    child = children[state, word] = self.add_state()
                    arcs[state].append(Arc(child, word))
                state = child
            leaf = self.add_state()
            arcs[state].append(Arc(leaf, "", entry.text))
            self.values[leaf] = entry.value
            if entry.context_slots:
                self.context_slots[leaf] = entry.context_slots
        return root

    def prune_states(self, state_count: int) -> None:
        """Clear those of the first `state_count` states that are on no complete path. States keep their numbers."""
        arcs, live_states, reachable_states = self.arcs, set(self.ends), {START_STATE}
        for state in reversed(range(state_count)):
            if arcs[state]:
                arcs[state] = [arc for arc in arcs[state] if arc.target in live_states]
                if arcs[state]:
                    live_states.add(state)
        for state in range(state_count):
            if state in reachable_states:
                reachable_states.update([arc.target for arc in arcs[state]])
            elif state in live_states:
                arcs[state] = []
                self.ends.pop(state, None)
                self.priorities.pop(state, None)
