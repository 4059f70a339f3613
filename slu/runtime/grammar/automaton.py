"""The grammar as an automaton over words, whose paths carry intents and slot values.

A sentence is a path from state 0 to a state in `ends`. Each slot list is stored once, as a trie: an arc with a
`list_root` calls that trie, and returns to its own `target` from a leaf state in `values`.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from .command import OUT_OF_SCOPE, Command, Slots, SlotValue

Words = tuple[str, ...]

START_STATE = 0
NAME_SLOT = "name"  # Home Assistant prefers a parse that fills it.


class Arc(NamedTuple):
    """A transition that consumes the word `input_label`, or no word if that is empty (an epsilon arc).

    `output_text` is the template's written text. A nonzero `list_root` calls a list, whose value fills `slot`.
    A relaxed arc is not in any template: it inserts a filler or deletes an article. `literal_length` counts the
    characters of template text that hassil would count for ranking. With `is_wildcard`, the called list is free text.
    """

    target: int
    input_label: str = ""
    output_text: str = ""
    list_root: int = 0
    slot: str = ""
    is_relaxed: bool = False
    literal_length: int = 0
    is_wildcard: bool = False


class Edge(NamedTuple):
    """An arc together with its source state."""

    source: int
    arc: Arc


class ListEntry(NamedTuple):
    """One spoken form of a list's value, with its written text. `context_slots` come from the value's `context`."""

    words: Sequence[str]
    text: str
    value: SlotValue
    context_slots: Slots = ()


class AutomatonPath(NamedTuple):
    """A partial parse. Inside a list, `caller` is the arc that called the list."""

    state: int = START_STATE
    caller: Arc | None = None
    slots: Slots = ()
    text: str = ""
    relaxed_arc_count: int = 0
    literal_length: int = 0
    name_length: int = 0  # of the text in `NAME_SLOT`, unless a wildcard filled it
    wildcard_slots: tuple[str, ...] = ()

    @property
    def cost(self) -> tuple[int, int, int, int]:
        """The sort key of paths to one final state, best first."""
        return self.relaxed_arc_count, -self.name_length, len(self.wildcard_slots), -self.literal_length

    def follow_arc(self, arc: Arc) -> "AutomatonPath":
        """Return this path after `arc`, or at the root of the list that `arc` calls."""
        return AutomatonPath(
            arc.list_root or arc.target,
            arc if arc.list_root else self.caller,
            self.slots,
            self.text + arc.output_text,
            self.relaxed_arc_count + arc.is_relaxed,
            self.literal_length + arc.literal_length,
            self.name_length,
            self.wildcard_slots,
        )


class Parse(NamedTuple):
    """A complete parse. `text` is the template's written text, which the relaxed arcs on the path do not alter."""

    command: Command
    text: str
    relaxed_arc_count: int
    wildcard_slots: tuple[str, ...] = ()  # the slots that wildcards filled


@dataclass(frozen=True)
class Automaton:
    """Outgoing `arcs` by state, the command of each final state (`ends`), and the value of each list leaf.

    `priorities` has each final state's priority, the lowest first, or is empty if overlapping parses are not ranked.
    `context_slots` has the slots that a leaf fills in addition to its caller's.
    """

    arcs: Sequence[Sequence[Arc]]
    ends: Mapping[int, Command]
    values: Mapping[int, SlotValue]
    priorities: Mapping[int, int] = field(default_factory=dict)
    context_slots: Mapping[int, Slots] = field(default_factory=dict)
    _arcs_by_label: dict[int, dict[str, list[Arc]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def strict(self) -> "Automaton":
        """The automaton without its relaxed arcs, which accepts only the templates. States keep their numbers."""
        if not any(arc.is_relaxed for state_arcs in self.arcs for arc in state_arcs):
            return self
        arcs = [[arc for arc in state_arcs if not arc.is_relaxed] for state_arcs in self.arcs]
        return replace(self, arcs=arcs)

    def get_arcs_by_label(self, state: int) -> Mapping[str, Sequence[Arc]]:
        """Return the outgoing arcs of `state` by input label. Epsilon arcs have the empty label."""
        if state not in self._arcs_by_label:
            arcs_by_label: dict[str, list[Arc]] = {}
            for arc in self.arcs[state]:
                arcs_by_label.setdefault(arc.input_label, []).append(arc)
            self._arcs_by_label[state] = arcs_by_label
        return self._arcs_by_label[state]

    def start(self) -> list[AutomatonPath]:
        """Return the paths that consume no word."""
        return self._compute_epsilon_closure([AutomatonPath()])

    def step(self, paths: Iterable[AutomatonPath], word: str) -> list[AutomatonPath]:
        """Return every extension of `paths` that consumes `word`."""
        return self._compute_epsilon_closure(
            [path.follow_arc(arc) for path in paths for arc in self.get_arcs_by_label(path.state).get(word, ())]
        )

    def get_parses(self, paths: Iterable[AutomatonPath]) -> list[Parse]:
        """Return one parse for each distinct command among the `paths` that are in a final state.

        Only the paths with the fewest relaxed arcs count, so a relaxed match never overrides an exact one. With
        `priorities`, only the best parse of each sentence counts. Relaxed paths may still restore different sentences.
        """
        final_paths = [path for path in paths if path.state in self.ends]
        min_relaxed_count = min((path.relaxed_arc_count for path in final_paths), default=0)
        final_paths = [path for path in final_paths if path.relaxed_arc_count == min_relaxed_count]
        if self.priorities and len(final_paths) > 1:
            best_paths: dict[str, AutomatonPath] = {}
            for path in sorted(final_paths, key=self._get_rank):
                sentence = "".join(filter(str.isalnum, path.text.casefold())) if min_relaxed_count else ""
                best_paths.setdefault(sentence, path)
            final_paths = list(best_paths.values())
        parses: dict[Command, Parse] = {}
        for path in final_paths:
            command = self.ends[path.state].with_slots(path.slots)
            wildcard_slots = tuple(filter(None, path.wildcard_slots))
            parses.setdefault(command, Parse(command, path.text.strip(), min_relaxed_count, wildcard_slots))
        return list(parses.values())

    def _get_rank(self, path: AutomatonPath) -> tuple[int | str, ...]:
        """Return the sort key of hassil's `recognize_best`, as Home Assistant calls it, after `OUT_OF_SCOPE`."""
        intent = self.ends[path.state].intent
        wildcard_length = sum(len(str(value)) for slot, value in path.slots if slot in path.wildcard_slots)
        return intent != OUT_OF_SCOPE, self.priorities[path.state], *path.cost, wildcard_length, intent, path.state

    def consume_words(self, words: Iterable[str]) -> list[AutomatonPath]:
        paths = self.start()
        for word in words:
            paths = self.step(paths, word)
        return paths

    def parse(self, words: Iterable[str]) -> list[Parse]:
        return self.get_parses(self.consume_words(words))

    def find_reachable_states(self, start: int = START_STATE, enter_lists: bool = False) -> dict[int, Edge | None]:
        """Return the states reachable from `start` in breadth-first order, each with the edge that first reached it.

        `start` itself has no edge. With `enter_lists`, an arc reaches its `list_root` as well as its `target`.
        """
        first_edges: dict[int, Edge | None] = {start: None}
        queue = deque([start])
        while queue:
            source = queue.popleft()
            for arc in self.arcs[source]:
                for state in (arc.target, arc.list_root) if enter_lists and arc.list_root else (arc.target,):
                    if state not in first_edges:
                        first_edges[state] = Edge(source, arc)
                        queue.append(state)
        return first_edges

    def enumerate_list_entries(self, list_root: int) -> dict[int, ListEntry]:
        """Return the entries of the list at `list_root` by leaf state, in depth-first order and without relaxed arcs.

        Sorting by leaf state gives the order in which the entries were defined.
        """
        arcs = self.strict.arcs
        entries: dict[int, ListEntry] = {}
        stack: list[tuple[int, tuple[str, ...], str]] = [(list_root, (), "")]
        while stack:
            state, words, text = stack.pop()
            if state in self.values:
                entries[state] = ListEntry(words, text, self.values[state], self.context_slots.get(state, ()))
            for arc in reversed(arcs[state]):
                next_words = (*words, arc.input_label) if arc.input_label else words
                stack.append((arc.target, next_words, text + arc.output_text))
        return entries

    def _compute_epsilon_closure(self, paths: list[AutomatonPath]) -> list[AutomatonPath]:
        """Return `paths` and their extensions that consume no word: list calls, list returns and deleted articles."""
        closure: dict[tuple[int, Arc | None, str], AutomatonPath] = {}
        for path in paths:  # The loop appends to `paths`, which serves as its queue.
            key = path.state, path.caller, repr(path.slots)
            if key in closure and closure[key].cost <= path.cost:
                continue
            closure[key] = path
            if path.caller and path.state in self.values:
                paths.append(self._return_from_list(path, path.caller))
            for arc in self.get_arcs_by_label(path.state).get("", ()):
                next_path, caller = path.follow_arc(arc), path.caller
                if caller and caller.slot == NAME_SLOT and not caller.is_wildcard and arc.target in self.values:
                    next_path = next_path._replace(name_length=len(arc.output_text) - arc.literal_length)
                paths.append(next_path)
        return list(closure.values())

    def _return_from_list(self, path: AutomatonPath, caller: Arc) -> AutomatonPath:
        leaf, _, slots, text, relaxed_count, literal_length, name_length, wildcard_slots = path
        slots = (*self.context_slots.get(leaf, ()), *slots)  # First, so that any list's slot replaces them.
        if caller.slot:
            slots += ((caller.slot, self.values[leaf]),)
        if caller.is_wildcard:
            wildcard_slots += (caller.slot,)
        return AutomatonPath(
            caller.target, None, slots, text, relaxed_count, literal_length, name_length, wildcard_slots
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "arcs": self.arcs,
            "ends": [(state, command.intent, command.slots) for state, command in self.ends.items()],
            "values": list(self.values.items()),
            "priorities": list(self.priorities.items()),
            "context_slots": list(self.context_slots.items()),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Automaton":
        """Formats 1 and 2 have neither `priorities` nor `context_slots`."""
        arcs = [[Arc(*arc) for arc in state_arcs] for state_arcs in fields["arcs"]]
        ends = {state: Command(intent).with_slots(slots) for state, intent, slots in fields["ends"]}
        context_slots = {leaf: tuple(map(tuple, slots)) for leaf, slots in fields.get("context_slots", ())}
        return cls(arcs, ends, dict(fields["values"]), dict(fields.get("priorities", ())), context_slots)
