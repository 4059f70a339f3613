"""The automaton spelt out in phonemes. Only the parts that a search reaches are ever built."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from .automaton import Arc, Automaton, Path

Pronunciations = Mapping[str, Sequence[int]]
Positions = frozenset[tuple[int, Arc | None]]

JUNCTIONS_KEPT = 2000
FILLER_CHANCE = math.exp(-3)  # Or fillers would soak up every stray sound.


class Word(NamedTuple):
    """One that has just been said: its prior `chance`, whether it is part of a slot's value, and what can follow."""

    text: str
    chance: float
    in_slot: bool
    junction: "Place"


class Move(NamedTuple):
    """A phoneme that may come next. If it starts a new word, `after` is the word that it follows."""

    phoneme: int
    place: "Place"
    chance: float = 1.0
    after: Word | None = None


class Sounds:
    def __init__(self, automaton: Automaton, pronunciations: Pronunciations) -> None:
        self.automaton, self.pronunciations = automaton, pronunciations
        self._junction = lru_cache(JUNCTIONS_KEPT)(self._new_junction)

    def junction(self, paths: Sequence[Path]) -> "Place":
        """The place between two words. Sentences that can go on in the same ways share it."""
        states = {path.state for path in paths}
        useful = {state for state in states if state in self.automaton.ends or any(self.automaton.leaving(state))}
        return self._junction(frozenset((path.state, path.caller) for path in paths if path.state in useful))

    def _new_junction(self, positions: Positions) -> "Place":
        words = {word for state in {state for state, _ in positions} for word in self.automaton.leaving(state)}
        return Place(self, [Path(*position) for position in positions], sorted(words - {""}), 0)


class Place:
    """`depth` phonemes into any of `words`, which all start alike and can all follow `paths`."""

    def __init__(self, sounds: Sounds, paths: Sequence[Path], words: Sequence[str], depth: int) -> None:
        self._sounds, self._paths, self._depth = sounds, paths, depth
        self.words = words

    @cached_property
    def moves(self) -> list[Move]:
        by_phoneme: dict[int, list[str]] = {}
        for text in self.words:
            if len(phonemes := self._sounds.pronunciations[text]) > self._depth:
                by_phoneme.setdefault(phonemes[self._depth], []).append(text)
        moves = [
            Move(phoneme, Place(self._sounds, self._paths, words, self._depth + 1))
            for phoneme, words in by_phoneme.items()
        ]
        for word in self._finished:
            moves += [Move(move.phoneme, move.place, word.chance, word) for move in word.junction.moves]
        return moves

    @cached_property
    def last_words(self) -> list[Word]:
        """The words that end here, and that a sentence can end with."""
        ends = self._sounds.automaton.ends
        return [word for word in self._finished if any(path.state in ends for path in word.junction._paths)]

    @cached_property
    def _finished(self) -> list[Word]:
        return [self._word(word) for word in self.words if len(self._sounds.pronunciations[word]) == self._depth]

    def _word(self, text: str) -> Word:
        automaton = self._sounds.automaton
        saying = [path for path in self._paths if text in automaton.leaving(path.state)]
        is_filler = all(path.caller and path.caller.loose for path in saying)
        in_slot = any(path.caller and path.caller.slot for path in saying)
        junction = self._sounds.junction(automaton.step(saying, text))
        return Word(text, FILLER_CHANCE if is_filler else 1.0, in_slot, junction)
