"""The word automaton composed with a pronunciation lexicon. States are expanded lazily, as the search reaches them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..grammar.automaton import Arc, Automaton, AutomatonPath

Pronunciations = Mapping[str, Sequence[int]]
Positions = frozenset[tuple[int, Arc | None]]  # automaton states, each with the arc that entered its list

MAX_CACHED_BOUNDARIES = 2000


class CompletedWord(NamedTuple):
    """A word whose last phoneme was just consumed, with its `prior` probability and the state that follows it."""

    text: str
    prior: float
    is_in_slot: bool
    next_state: "SearchState"


class Transition(NamedTuple):
    """A phoneme that may come next. If it starts a new word, `previous_word` is the word that it completes."""

    phoneme: int
    target: "SearchState"
    prior: float = 1.0
    previous_word: CompletedWord | None = None


def get_live_positions(automaton: Automaton, paths: Sequence[AutomatonPath]) -> Positions:
    """Return the positions of those `paths` that can end, or consume a word."""
    states = {path.state for path in paths}
    live_states = {state for state in states if state in automaton.ends or any(automaton.get_arcs_by_label(state))}
    return frozenset((path.state, path.caller) for path in paths if path.state in live_states)


class DecodingGraph:
    """`filler_penalty` is the negative log prior of each filler word."""

    def __init__(self, automaton: Automaton, pronunciations: Pronunciations, filler_penalty: float) -> None:
        self.automaton, self.pronunciations, self.filler_prior = automaton, pronunciations, math.exp(-filler_penalty)
        self._get_cached_boundary = lru_cache(MAX_CACHED_BOUNDARIES)(self._create_boundary)

    def get_word_boundary(self, paths: Sequence[AutomatonPath]) -> "SearchState":
        """Return the state between two words. Prefixes with the same continuations share it."""
        return self._get_cached_boundary(get_live_positions(self.automaton, paths))

    def _create_boundary(self, positions: Positions) -> "SearchState":
        states = {state for state, _ in positions}
        words = {word for state in states for word in self.automaton.get_arcs_by_label(state)}
        return SearchState(self, [AutomatonPath(*position) for position in positions], sorted(words - {""}), 0)


class SearchState:
    """A node of the lexicon's prefix tree: `depth` phonemes into any of `words`, which can all follow `paths`."""

    def __init__(self, graph: DecodingGraph, paths: Sequence[AutomatonPath], words: Sequence[str], depth: int) -> None:
        self._graph, self._paths, self._depth = graph, paths, depth
        self.words = words

    @cached_property
    def transitions(self) -> list[Transition]:
        words_by_phoneme: dict[int, list[str]] = {}
        for text in self.words:
            if len(phonemes := self._graph.pronunciations[text]) > self._depth:
                words_by_phoneme.setdefault(phonemes[self._depth], []).append(text)
        transitions = [
            Transition(phoneme, SearchState(self._graph, self._paths, words, self._depth + 1))
            for phoneme, words in words_by_phoneme.items()
        ]
        for word in self._completed_words:
            transitions += [
                Transition(first.phoneme, first.target, word.prior, word) for first in word.next_state.transitions
            ]
        return transitions

    @cached_property
    def final_words(self) -> list[CompletedWord]:
        """The words that end in this state and can end a sentence."""
        ends = self._graph.automaton.ends
        return [word for word in self._completed_words if any(path.state in ends for path in word.next_state._paths)]

    @cached_property
    def _completed_words(self) -> list[CompletedWord]:
        pronunciations = self._graph.pronunciations
        return [self._complete_word(word) for word in self.words if len(pronunciations[word]) == self._depth]

    def _complete_word(self, text: str) -> CompletedWord:
        automaton = self._graph.automaton
        paths = [path for path in self._paths if text in automaton.get_arcs_by_label(path.state)]
        is_filler = all(path.caller and path.caller.is_relaxed for path in paths)
        is_in_slot = any(path.caller and path.caller.slot for path in paths)
        next_state = self._graph.get_word_boundary(automaton.step(paths, text))
        return CompletedWord(text, self._graph.filler_prior if is_filler else 1.0, is_in_slot, next_state)
