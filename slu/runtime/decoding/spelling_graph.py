"""The word automaton spelled out in a transducer's tokens. States are expanded lazily, as the search reaches them.

A token is allowed if its folded letters continue a path of the grammar. Spaces are ignored, so any tokenization, case,
punctuation or compounding passes, and a word needs no pronunciation.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grammar.automaton import Automaton, AutomatonPath, Words
from .graph import MAX_CACHED_BOUNDARIES, Positions, get_live_positions
from .spelling import fold_text
from .transducer import TokenTrie


class Spelling(NamedTuple):
    """Folded `letters` that stand for the first of `phrases` that the grammar allows."""

    letters: str
    phrases: Sequence[Words]


class TokenArcs(NamedTuple):
    """The allowed `tokens` (n,), each with the state that it leads to and the words that it passes the end of."""

    tokens: NDArray[np.intp]
    targets: list[tuple["SpellingState", Words]]


class SpellingGraph:
    """Each of `equivalents` lists phrases that may be written as one another."""

    def __init__(self, automaton: Automaton, equivalents: Sequence[Sequence[str]], token_trie: TokenTrie) -> None:
        self.automaton, self.token_trie = automaton, token_trie
        self._get_cached_boundary = lru_cache(MAX_CACHED_BOUNDARIES)(self._create_boundary)
        self._equivalents = equivalents
        self._classes_by_first_word: dict[str, list[int]] = {}
        for index, phrases in enumerate(equivalents):
            for first_word in {phrase.partition(" ")[0] for phrase in phrases}:
                self._classes_by_first_word.setdefault(first_word, []).append(index)
        self._get_class_spellings = lru_cache(None)(self._spell_class)

    def with_automaton(self, automaton: Automaton) -> "SpellingGraph":
        """Return the graph of `automaton`, which shares this one's index of the equivalents."""
        graph = copy(self)
        graph.automaton = automaton
        graph._get_cached_boundary = lru_cache(MAX_CACHED_BOUNDARIES)(graph._create_boundary)
        return graph

    def get_word_boundary(self, paths: Sequence[AutomatonPath]) -> "SpellingState":
        """Return the state between two words. Prefixes with the same continuations share it."""
        return self._get_cached_boundary(get_live_positions(self.automaton, paths))

    def _create_boundary(self, positions: Positions) -> "SpellingState":
        words = sorted({word for state, _ in positions for word in self.automaton.get_arcs_by_label(state) if word})
        spellings = [Spelling(letters, [(word,)]) for word in words if (letters := fold_text(word))]
        for index in sorted({index for word in words for index in self._classes_by_first_word.get(word, ())}):
            spellings += self._get_class_spellings(index)
        return SpellingState(self, [AutomatonPath(*position) for position in positions], spellings, 0)

    def _spell_class(self, index: int) -> list[Spelling]:
        """Return a spelling for each phrase of a class of equivalents, which stands for that phrase before others."""
        phrases = [tuple(phrase.split()) for phrase in self._equivalents[index]]
        return [Spelling(fold_text("".join(phrase)), [phrase, *phrases]) for phrase in phrases]


class SpellingState:
    """A node of a prefix tree: `depth` letters into any of `spellings`, which may follow `paths`."""

    def __init__(
        self, graph: SpellingGraph, paths: Sequence[AutomatonPath], spellings: Sequence[Spelling], depth: int
    ) -> None:
        self._graph, self._paths, self._spellings, self._depth = graph, paths, spellings, depth

    @cached_property
    def arcs(self) -> TokenArcs:
        arcs: dict[tuple[int, SpellingState, Words], None] = {}
        stack: list[tuple[TokenTrie, SpellingState, Words]] = [(self._graph.token_trie, self, ())]
        while stack:
            node, state, words = stack.pop()
            arcs |= dict.fromkeys((token, state, words) for token in node.tokens)
            for phrase, source in [((), state), *state._completions.items()] if node.children else ():
                for letter, child in source._children.items():
                    if letter in node.children:
                        stack.append((node.children[letter], child, words + phrase))
        return TokenArcs(
            np.array([token for token, _, _ in arcs], np.intp), [(state, words) for _, state, words in arcs]
        )

    @cached_property
    def final_phrases(self) -> list[Words]:
        """The phrases that end in this state and can end a sentence."""
        ends = self._graph.automaton.ends
        return [
            phrase for phrase, after in self._completions.items() if any(path.state in ends for path in after._paths)
        ]

    @cached_property
    def _children(self) -> dict[str, "SpellingState"]:
        by_letter: dict[str, list[Spelling]] = {}
        for spelling in self._spellings:
            if len(spelling.letters) > self._depth:
                by_letter.setdefault(spelling.letters[self._depth], []).append(spelling)
        return {
            letter: SpellingState(self._graph, self._paths, spellings, self._depth + 1)
            for letter, spellings in by_letter.items()
        }

    @cached_property
    def _completions(self) -> dict[Words, "SpellingState"]:
        """The word boundary after each phrase whose spelling ends in this state."""
        completions = {}
        for letters, phrases in self._spellings:
            for phrase in phrases if len(letters) == self._depth else ():
                paths = self._paths
                for word in phrase:
                    paths = self._graph.automaton.step(paths, word)
                if paths:
                    completions[phrase] = self._graph.get_word_boundary(paths)
                    break
        return completions
