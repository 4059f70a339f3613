"""Scoring a hypothesis against the minimal pairs that cost the most: seventy for seventeen, and stop for start.

The transducer can prefer the wrong one of such a pair by several nats. The search through the grammar also misses a
number outside a range, so the sentence is searched again with the numbers that sound like its own.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from ..grammar.automaton import Arc, Automaton, Words
from ..grammar.command import OUT_OF_SCOPE, Command
from .config import ContrastConfig
from .spelling import Orthography, fold_text
from .spelling_graph import SpellingGraph
from .transducer import Lattice, TokenTrie
from .transducer_nbest import TransducerHypothesis
from .transducer_search import search_prefixes, select_sentences

CONFUSABLE_NUMBERS = [str(number) for number in (*range(11, 20), *range(20, 100, 10))]
MIN_COMMON_PREFIX = 2  # letters
MAX_CACHED_GRAPHS = 64


class ContrastScorer:
    def __init__(self, orthography: Orthography, token_trie: TokenTrie, config: ContrastConfig) -> None:
        self._orthography, self._token_trie, self._config = orthography, token_trie, config
        self._spoken_forms = {number: " ".join(orthography.verbalize_term(number)) for number in CONFUSABLE_NUMBERS}
        self._similar_numbers = {
            number: [other for other in self._spoken_forms if other != number and self._sounds_alike(number, other)]
            for number in self._spoken_forms
        }
        self._get_graph = lru_cache(MAX_CACHED_GRAPHS)(self._build_graph)

    def score_rivals(
        self, lattice: Lattice, ranking: Sequence[TransducerHypothesis], automaton: Automaton
    ) -> dict[Command, float]:
        """Return the score of each minimal pair of `ranking[0]`, relative to it and with the bonus, by its command.

        The pairs that `automaton` lacks share the command `OUT_OF_SCOPE`.
        """
        best, stop_words = ranking[0], set(self._config.stop_words)
        scores = self._score_similar_numbers(lattice, best, automaton)
        if stop_words.isdisjoint(best.words):
            for rival in (rival for rival in ranking[1:] if stop_words.intersection(rival.words)):
                scores[rival.parse.command] = rival.score - best.score
        return {command: score + self._config.bonus for command, score in scores.items()}

    def _score_similar_numbers(
        self, lattice: Lattice, best: TransducerHypothesis, automaton: Automaton
    ) -> dict[Command, float]:
        own_labels = self._to_labels(best.words)
        if not any(map(self._similar_numbers.get, own_labels)):
            return {}
        sentences = select_sentences(search_prefixes(lattice, self._get_graph(own_labels), self._config.beam))
        own_score = max(best.score, sentences.pop(own_labels).score) if own_labels in sentences else best.score
        scores: dict[Command, float] = {}
        for labels, prefix in sentences.items():
            words = " ".join(self._spoken_forms.get(label, label) for label in labels).split()
            commands = [parse.command for parse in automaton.parse(words)] or [Command(OUT_OF_SCOPE)]
            if best.parse.command not in commands:
                scores.setdefault(commands[0], prefix.score - own_score)
        return scores

    def _sounds_alike(self, number: str, other: str) -> bool:
        """Return whether two numbers, not both in the teens, have spoken forms with the same start and most letters."""
        first, second = fold_text(self._spoken_forms[number]), fold_text(self._spoken_forms[other])
        has_multiple_of_ten = number.endswith("0") or other.endswith("0")
        has_same_start = first[:MIN_COMMON_PREFIX] == second[:MIN_COMMON_PREFIX]
        similarity = SequenceMatcher(None, first, second).ratio()
        return has_multiple_of_ten and has_same_start and similarity >= self._config.min_similarity

    def _to_labels(self, words: Words) -> Words:
        """Return `words`, with each confusable number as one label in digits."""
        text, labels, position = " ".join(words), [], 0
        for term in self._orthography.normalize(text):
            if text[term.start : term.end] == self._spoken_forms.get(term.text):
                labels += [*text[position : term.start].split(), term.text]
                position = term.end
        return (*labels, *text[position:].split())

    def _build_graph(self, labels: Words) -> SpellingGraph:
        arcs = [
            [Arc(index + 1, option) for option in (label, *self._similar_numbers.get(label, ()))]
            for index, label in enumerate(labels)
        ]
        automaton = Automaton([*arcs, []], {len(arcs): Command("")}, {})
        return SpellingGraph(automaton, self._orthography.equivalents, self._token_trie)
