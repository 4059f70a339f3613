"""CTC prefix beam search (Hannun et al., 2014), constrained by a decoding graph."""

import math
from collections.abc import Sequence
from heapq import nlargest

from ..grammar.automaton import Words
from ..grammar.traversal import complete_sentence
from ..types import Floats
from .config import BeamConfig
from .graph import DecodingGraph, SearchState, Transition

BLANK = 0


class Prefix:
    """A phoneme sequence. All alignments that collapse to it accumulate in this one object."""

    __slots__ = ("children", "last_phoneme", "parse_key", "slot_words", "state", "words")

    def __init__(
        self, state: SearchState, last_phoneme: int = BLANK, words: Words = (), slot_words: Words = ()
    ) -> None:
        self.state, self.last_phoneme, self.words, self.slot_words = state, last_phoneme, words, slot_words
        self.parse_key = hash((state, slot_words))
        self.children: dict[int, Prefix] = {}

    def add_child(self, transition: Transition) -> "Prefix":
        words, slot_words = self.words, self.slot_words
        if word := transition.previous_word:
            words, slot_words = (*words, word.text), slot_words + (word.text,) * word.is_in_slot
        child = self.children[id(transition)] = Prefix(transition.target, transition.phoneme, words, slot_words)
        return child


# For each prefix, the probability of its alignments that end in a blank, and of those that end in its last phoneme.
Beam = dict[Prefix, list[float]]


def search_prefixes(graph: DecodingGraph, posteriors: Floats, config: BeamConfig) -> dict[Prefix, float]:
    """Return the prefixes in the beam after the last of (frames, phonemes), with their CTC log-likelihoods."""
    beam = {Prefix(graph.get_word_boundary(graph.automaton.start())): [1.0, 0.0]}
    log_scale, min_ratio = 0.0, math.exp(-config.beam_threshold)
    for frame in posteriors.tolist():
        beam, best_probability = _prune_beam(_extend_beam(beam, frame, min_ratio * frame[BLANK]), config, min_ratio)
        log_scale += math.log(best_probability)
    return {prefix: math.log(sum(probabilities)) + log_scale for prefix, probabilities in beam.items()}


def select_sentences(prefix_scores: dict[Prefix, float]) -> dict[Words, float]:
    """Return the prefixes that are complete sentences, with their log-likelihoods."""
    return {
        (*prefix.words, word.text): score + math.log(word.prior)
        for prefix, score in prefix_scores.items()
        for word in prefix.state.final_words
    }


def complete_prefixes(
    graph: DecodingGraph, prefix_scores: dict[Prefix, float], prefix_count: int, missing_word_score: float
) -> dict[Words, float]:
    """Extend the best `prefix_count` prefixes to sentences, adding `missing_word_score` for each word that takes."""
    sentences = {}
    for prefix in nlargest(prefix_count, prefix_scores, key=prefix_scores.__getitem__):
        words = complete_sentence(graph.automaton, (*prefix.words, prefix.state.words[0]))
        sentences[words] = prefix_scores[prefix] + missing_word_score * (len(words) - len(prefix.words))
    return sentences


def _extend_beam(beam: Beam, frame: Sequence[float], min_probability: float) -> Beam:
    """Keep each prefix, and append each phoneme whose probability then exceeds `min_probability`."""
    extended = {
        prefix: [(blank + nonblank) * frame[BLANK], nonblank * frame[prefix.last_phoneme]]
        for prefix, (blank, nonblank) in beam.items()
    }
    for prefix, (blank, nonblank) in beam.items():
        for transition in prefix.state.transitions:
            # A repeated phoneme needs a blank in between.
            before = blank if transition.phoneme == prefix.last_phoneme else blank + nonblank
            probability = before * frame[transition.phoneme] * transition.prior
            if probability > min_probability:
                child = prefix.children.get(id(transition)) or prefix.add_child(transition)
                extended.setdefault(child, [0.0, 0.0])[1] += probability
    return extended


def _prune_beam(beam: Beam, config: BeamConfig, min_ratio: float) -> tuple[Beam, float]:
    """Return the pruned beam, normalized by the best prefix's probability, and that probability."""
    ranking = sorted(beam.items(), key=_get_probability, reverse=True)
    best, pruned = _get_probability(ranking[0]), Beam()
    counts_by_parse: dict[int, int] = {}
    for prefix, (blank, nonblank) in ranking:
        if (pruned and blank + nonblank <= best * min_ratio) or len(pruned) == config.beam_size:
            break
        counts_by_parse[prefix.parse_key] = count = counts_by_parse.get(prefix.parse_key, 0) + 1
        if count <= config.max_prefixes_per_parse:
            pruned[prefix] = [blank / best, nonblank / best]
    return pruned, best


def _get_probability(entry: tuple[Prefix, Sequence[float]]) -> float:
    return entry[1][0] + entry[1][1]
