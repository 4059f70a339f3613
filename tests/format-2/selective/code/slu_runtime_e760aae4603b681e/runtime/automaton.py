"""All that may be said, as an automaton over words that carries intents and slot values.

A sentence is a path from state 0 to a state in `ends`. Each list of values is stored once, as a tree of its own:
an arc that `enters` it goes on to its target when a state in `values` has been reached.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .command import Command, Slots, Value


class Arc(NamedTuple):
    """`said` is one word, or nothing. A `loose` arc departs from the template, by a filler or a dropped article."""

    target: int
    said: str = ""
    written: str = ""
    enters: int = 0
    slot: str = ""
    loose: bool = False


class Path(NamedTuple):
    """A sentence so far. Inside a list, `caller` is the arc that entered it."""

    state: int = 0
    caller: Arc | None = None
    slots: Slots = ()
    text: str = ""
    liberties: int = 0


class Meaning(NamedTuple):
    """`text` is the template's own wording, and `liberties` counts the loose arcs that the words needed."""

    command: Command
    text: str
    liberties: int


@dataclass(frozen=True)
class Automaton:
    arcs: Sequence[Sequence[Arc]]
    ends: Mapping[int, Command]
    values: Mapping[int, Value]
    _by_word: dict[int, dict[str, list[Arc]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def leaving(self, state: int) -> Mapping[str, Sequence[Arc]]:
        """A state's arcs by the word said, which is empty for those that say nothing."""
        if state not in self._by_word:
            found: dict[str, list[Arc]] = {}
            for arc in self.arcs[state]:
                found.setdefault(arc.said, []).append(arc)
            self._by_word[state] = found
        return self._by_word[state]

    def start(self) -> list[Path]:
        return self._with_silent_moves([Path()])

    def step(self, paths: Iterable[Path], word: str) -> list[Path]:
        """Where the paths can be once `word` has been said."""
        return self._with_silent_moves(
            [
                Path(arc.target, path.caller, path.slots, path.text + arc.written, path.liberties)
                for path in paths
                for arc in self.leaving(path.state).get(word, ())
            ]
        )

    def meanings(self, paths: Iterable[Path]) -> list[Meaning]:
        """What the finished paths mean. Only the most literal count, so a liberty never overrides a template."""
        finished = [path for path in paths if path.state in self.ends]
        fewest = min((path.liberties for path in finished), default=0)
        found: dict[Command, Meaning] = {}
        for path in finished:
            if path.liberties == fewest:
                command = self.ends[path.state].filled(path.slots)
                found.setdefault(command, Meaning(command, path.text.strip(), fewest))
        return list(found.values())

    def follow(self, words: Iterable[str]) -> list[Path]:
        paths = self.start()
        for word in words:
            paths = self.step(paths, word)
        return paths

    def parse(self, words: Iterable[str]) -> list[Meaning]:
        return self.meanings(self.follow(words))

    def reached(self, start: int) -> set[int]:
        """The states that arcs lead to from `start`, without entering a list, and itself."""
        seen, waiting = {start}, [start]
        while waiting:
            new = {arc.target for arc in self.arcs[waiting.pop()]} - seen
            seen |= new
            waiting += new
        return seen

    def _with_silent_moves(self, paths: list[Path]) -> list[Path]:
        """Also enter lists, leave them with their values, and pass over articles."""
        kept: dict[tuple[int, Arc | None, str], Path] = {}
        for path in paths:  # It grows as we go.
            state, caller, slots, text, liberties = path
            key = state, caller, repr(slots)
            if key in kept and kept[key].liberties <= liberties:
                continue
            kept[key] = path
            if caller and state in self.values:
                filled = (*slots, (caller.slot, self.values[state])) if caller.slot else slots
                paths.append(Path(caller.target, None, filled, text, liberties))
            for arc in self.leaving(state).get("", ()):
                place = (arc.enters, arc) if arc.enters else (arc.target, caller)
                paths.append(Path(*place, slots, text + arc.written, liberties + arc.loose))
        return list(kept.values())

    def to_fields(self) -> dict[str, Any]:
        ends = [(state, command.intent, command.slots) for state, command in self.ends.items()]
        return {"arcs": self.arcs, "ends": ends, "values": list(self.values.items())}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Automaton":
        arcs = [[Arc(*arc) for arc in theirs] for theirs in fields["arcs"]]
        ends = {state: Command(intent).filled(slots) for state, intent, slots in fields["ends"]}
        return cls(arcs, ends, dict(fields["values"]))
