"""Sampling sentences from an automaton, with coverage of every intent and every word.

An edit to the templates changes few of the samples, so the cached speech of the others is reused.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from ..hashing import compute_digest, create_rng
from .automaton import START_STATE, Arc, Automaton, Edge

Option = TypeVar("Option")
Key = TypeVar("Key")


class RendezvousChoice(Generic[Option]):
    """A uniform choice among `options` by rendezvous hashing: a new option changes only the draws that select it."""

    def __init__(self, options: Sequence[Option], get_name: Callable[[Option], str]) -> None:
        self._options, self._get_name = options, get_name

    @cached_property
    def _hashes(self) -> np.ndarray:
        """One hash per option. They are computed on the first draw, since most of a large list is never visited."""
        hashes = []
        name_counts: Counter[str] = Counter()
        for name in map(self._get_name, self._options):
            name_counts[name] += 1
            hashes.append(int(compute_digest(name, name_counts[name]), 16))
        return np.array(hashes, np.uint64)

    def draw_option(self, rng: np.random.Generator) -> Option:
        scores = self._hashes * np.uint64(rng.bit_generator.random_raw() | 1)
        return self._options[scores.argmin()]


class SentenceSampler:
    """Samples sentences by a random walk, backward and forward from a required final state or word.

    Relaxed arcs are never taken. `word_counts` holds the number of times that each word has been sampled.
    """

    def __init__(self, automaton: Automaton, rng: np.random.Generator) -> None:
        self._automaton = automaton.strict
        self._seed = int(rng.integers(2**62))
        self._state_names = _build_state_names(self._automaton)
        edges = [Edge(state, arc) for state in self._state_names for arc in self._automaton.arcs[state]]
        self._edges_by_target = self._group_edges(edges, lambda arc: arc.target)
        self._edges_by_list = self._group_edges(edges, lambda arc: arc.list_root)
        self._edges_by_word = self._group_edges(edges, lambda arc: arc.input_label)
        self._outgoing_arcs: dict[int, RendezvousChoice[Arc | None]] = {}
        final_states: dict[str, list[int]] = {}
        for state, command in automaton.ends.items():
            final_states.setdefault(command.intent, []).append(state)
        self._final_states_by_intent = {
            intent: RendezvousChoice(states, self._state_names.__getitem__) for intent, states in final_states.items()
        }
        self._sample_counts: Counter[tuple[str, ...]] = Counter()
        self.word_counts = Counter(dict.fromkeys(self._edges_by_word, 0))

    def sample_with_intent(self, intent: str) -> list[str]:
        """Return the words of a sentence of `intent`."""
        return self._record_words(self._sample_intent_path(intent))

    def sample_written_text(self, intent: str) -> str:
        """Return a sentence of `intent` as its template writes it, without updating `word_counts`."""
        return "".join(arc.output_text for arc in self._sample_intent_path(intent)).strip()

    def sample_with_word(self, word: str) -> list[str]:
        """Return the words of a sentence that contains `word`."""
        rng = self._create_sample_rng("word", word)
        source, arc = self._edges_by_word[word].draw_option(rng)
        prefix, root = self._walk_backward(source, rng)
        path = [*prefix, arc, *self._walk_forward(arc.target, rng)]
        if root != START_STATE:  # The path is one entry of a list, and needs a sentence that calls the list.
            source, caller = self._edges_by_list[root].draw_option(rng)
            prefix, _ = self._walk_backward(source, rng)
            path = [*prefix, caller, *path, *self._walk_forward(caller.target, rng)]
        return self._record_words(path)

    def sample_unconstrained(self, rng: np.random.Generator) -> list[str]:
        """Return the words of a random walk from the start state, without updating `word_counts`."""
        return _extract_words(self._walk_forward(START_STATE, rng))

    def cycle_intents(self) -> Iterator[list[str]]:
        """Yield a sentence of each intent in round-robin order, indefinitely."""
        while True:
            yield from map(self.sample_with_intent, self._final_states_by_intent)

    def generate_balanced_sentences(self) -> Iterator[list[str]]:
        """Yield, alternately and indefinitely, a sentence of the next intent and one with the least sampled word."""
        for sentence in self.cycle_intents():
            yield sentence
            yield self.sample_with_word(min(self.word_counts, key=self.word_counts.__getitem__))

    def _create_sample_rng(self, *constraint: str) -> np.random.Generator:
        """Return the generator of the next sample for `constraint`, independent of the samples for any other."""
        self._sample_counts[constraint] += 1
        return create_rng(self._seed, constraint, self._sample_counts[constraint])

    def _record_words(self, path: Iterable[Arc]) -> list[str]:
        """Return the words of `path`, and add them to `word_counts`."""
        words = _extract_words(path)
        self.word_counts.update(words)
        return words

    def _get_arc_name(self, source: int, arc: Arc | None) -> str:
        source_name = self._state_names[source]
        return source_name if arc is None else f"{source_name} {arc.input_label} {arc.slot}"

    def _get_edge_name(self, edge: Edge) -> str:
        return self._get_arc_name(edge.source, edge.arc)

    def _group_edges(self, edges: Iterable[Edge], get_key: Callable[[Arc], Key]) -> dict[Key, RendezvousChoice[Edge]]:
        """Return a choice among the `edges` of each key. An arc whose key is 0 or empty is omitted."""
        groups: dict[Key, list[Edge]] = {}
        for edge in edges:
            if key := get_key(edge.arc):
                groups.setdefault(key, []).append(edge)
        return {key: RendezvousChoice(group, self._get_edge_name) for key, group in groups.items()}

    def _draw_outgoing_arc(self, state: int, rng: np.random.Generator) -> Arc | None:
        """Return a random outgoing arc of `state`, or None to stop at a final state or a leaf."""
        if state not in self._outgoing_arcs:
            options: list[Arc | None] = list(self._automaton.arcs[state])
            if state in self._automaton.ends or not options:
                options.append(None)
            self._outgoing_arcs[state] = RendezvousChoice(options, partial(self._get_arc_name, state))
        return self._outgoing_arcs[state].draw_option(rng)

    def _sample_intent_path(self, intent: str) -> list[Arc]:
        rng = self._create_sample_rng("intent", intent)
        path, _ = self._walk_backward(self._final_states_by_intent[intent].draw_option(rng), rng)
        return path

    def _expand_arc(self, arc: Arc, rng: np.random.Generator) -> list[Arc]:
        """Return `arc`, followed by a random path through the list that it calls, if any."""
        return [arc, *self._walk_forward(arc.list_root, rng)] if arc.list_root else [arc]

    def _walk_backward(self, state: int, rng: np.random.Generator) -> tuple[list[Arc], int]:
        """Return a random path to `state`, and its first state: the start state or the root of a list."""
        path: list[Arc] = []
        while state in self._edges_by_target:
            state, arc = self._edges_by_target[state].draw_option(rng)
            path = self._expand_arc(arc, rng) + path
        return path, state

    def _walk_forward(self, state: int, rng: np.random.Generator) -> list[Arc]:
        """Return a random path from `state` to a final state or, inside a list, to a leaf."""
        path: list[Arc] = []
        while arc := self._draw_outgoing_arc(state, rng):
            path += self._expand_arc(arc, rng)
            state = arc.target
        return path


def _extract_words(path: Iterable[Arc]) -> list[str]:
    return [arc.input_label for arc in path if arc.input_label]


def _build_state_names(automaton: Automaton) -> dict[int, str]:
    """Name each reachable state by the labels of a shortest path to it, which, unlike its number, survives an edit."""
    names: dict[int, str] = {}
    for state, edge in automaton.find_reachable_states(enter_lists=True).items():
        if edge is None:
            names[state] = ""
        elif state == edge.arc.list_root:
            names[state] = edge.arc.slot
        else:
            names[state] = f"{names[edge.source]} {edge.arc.input_label or edge.arc.slot}"
    return names
