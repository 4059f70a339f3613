"""From phoneme logits to an N-best list of the grammar's sentences."""

from collections.abc import Mapping, Sequence
from heapq import nsmallest
from typing import NamedTuple

import numpy as np

from ..grammar.automaton import AutomatonPath, Words
from ..grammar.command import OUT_OF_SCOPE
from ..types import Floats
from .config import SearchConfig
from .ctc_search import BLANK, Prefix, complete_prefixes, search_prefixes, select_sentences
from .graph import DecodingGraph
from .parse_state import ParseState
from .score_fusion import Hypothesis


class SearchResult(NamedTuple):
    """`nbest` has at least one command. `prefix_state` is the parse state of the best prefix, complete or not."""

    nbest: list[Hypothesis]
    prefix_state: ParseState


def compute_posteriors(logits: Floats, config: SearchConfig) -> Floats:
    """Return smoothed probabilities (frames, phonemes), with runs of confidently blank frames merged."""
    scaled = np.exp((logits - logits.max(1, keepdims=True)) / config.softmax_temperature, dtype=np.float64)
    posteriors = scaled / scaled.sum(1, keepdims=True)
    is_blank = posteriors[:, BLANK] > config.blank_merge_probability
    continues_run = is_blank & np.concatenate([[False], is_blank[:-1]])
    starts = np.flatnonzero(~continues_run | (np.arange(len(is_blank)) % config.max_merged_frames == 0))
    return np.asarray(np.maximum.reduceat(posteriors, starts) + config.probability_floor)


def search_nbest(
    graph: DecodingGraph, posteriors: Floats, fallback_sentence: Words, config: SearchConfig
) -> SearchResult:
    """Search with a narrow beam, and again with a wide one if the best sentence fits poorly but explains most speech.

    `fallback_sentence` is any command, and joins the list if the search finds only out-of-scope sentences.
    """
    boosted = posteriors * np.where(np.arange(posteriors.shape[1]) == BLANK, 1, config.phoneme_boost)
    free_score = float(np.log(boosted.max(1)).sum())
    all_blank_loss = free_score - float(np.log(boosted[:, BLANK]).sum())

    def get_losses(prefix_scores: dict[Prefix, float]) -> dict[Words, float]:
        scores = select_sentences(prefix_scores) or complete_prefixes(
            graph, prefix_scores, config.max_completed_prefixes, float(np.log(boosted.min()))
        )
        return {words: free_score - score for words, score in scores.items()}

    prefix_scores = search_prefixes(graph, boosted, config.first_pass)
    losses = get_losses(prefix_scores)
    if config.poor_fit_loss < min(losses.values()) < config.max_second_pass_loss_fraction * all_blank_loss:
        losses = get_losses(search_prefixes(graph, boosted, config.second_pass))

    best_loss = min(losses.values())
    best_sentences = nsmallest(config.nbest_size, losses, key=losses.__getitem__)
    max_loss = best_loss + config.nbest_threshold
    nbest = _parse_sentences(graph, {words: losses[words] for words in best_sentences if losses[words] < max_loss})
    if all(hypothesis.command.intent == OUT_OF_SCOPE for hypothesis in nbest):
        nbest = _parse_sentences(graph, {fallback_sentence: best_loss + config.fallback_loss} | losses)
    return SearchResult(nbest, _get_prefix_state(prefix_scores, free_score, all_blank_loss, config))


def _get_prefix_state(
    prefix_scores: dict[Prefix, float], free_score: float, all_blank_loss: float, config: SearchConfig
) -> ParseState:
    best_score = max(prefix_scores.values())
    if free_score - best_score > config.poor_fit_loss + config.max_prefix_loss_fraction * all_blank_loss:
        return ParseState.OUT_OF_GRAMMAR
    has_sentence = any(score > best_score - config.poor_fit_loss for score in select_sentences(prefix_scores).values())
    return ParseState.EXTENDABLE if has_sentence else ParseState.PARTIAL


def _parse_sentences(graph: DecodingGraph, losses: Mapping[Words, float]) -> list[Hypothesis]:
    """Return a hypothesis for each parse of each sentence. Shared word prefixes are parsed once."""
    automaton = graph.automaton
    paths_by_prefix: dict[Words, Sequence[AutomatonPath]] = {(): automaton.start()}
    hypotheses = []
    for words, loss in losses.items():
        for count, word in enumerate(words, 1):
            if words[:count] not in paths_by_prefix:
                paths_by_prefix[words[:count]] = automaton.step(paths_by_prefix[words[: count - 1]], word)
        phoneme_count = sum(len(graph.pronunciations[word]) for word in words)
        parses = automaton.get_parses(paths_by_prefix[words])
        hypotheses += [Hypothesis(words, parse, loss, phoneme_count) for parse in parses]
    return hypotheses
