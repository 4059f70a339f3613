"""From a transducer's lattice to a result, for one grammar: its closed sentences first, and then its wildcards."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..decoding import wildcards
from ..decoding.contrast import ContrastScorer
from ..decoding.parse_state import ParseState, get_sentence_state
from ..decoding.spelling import Orthography, fold_text
from ..decoding.spelling_graph import SpellingGraph
from ..decoding.transcript_rejection import (
    TranscriptComparison,
    compare_with_transcript,
    compute_rejection_log_odds,
)
from ..decoding.transducer import Lattice, TokenTrie
from ..decoding.transducer_nbest import TransducerHypothesis, TransducerSearchResult, rank_hypotheses, search_nbest
from ..decoding.transducer_search import FreeTranscript, decode_greedy
from ..grammar.automaton import Automaton
from ..grammar.command import OUT_OF_SCOPE, Command
from ..grammar.dynamic import DynamicGrammar
from ..result import ParseStates, RecognitionResult, RejectionReason
from ..types import Floats
from .config import TransducerConfig


class Candidate(NamedTuple):
    """The outcome of one search through `automaton`. `ranking` and `logits` are as from `rank_hypotheses`."""

    automaton: Automaton
    ranking: Sequence[TransducerHypothesis]
    logits: Floats
    comparison: TranscriptComparison
    rejection_log_odds: float
    is_sentence: bool


class TransducerDecoder:
    """Holds the lazily expanded graph of one grammar. It is thread-safe."""

    def __init__(
        self, grammar: DynamicGrammar, orthography: Orthography, token_trie: TokenTrie, config: TransducerConfig
    ) -> None:
        self.grammar, self.orthography, self._token_trie, self._config = grammar, orthography, token_trie, config
        self._graph = SpellingGraph(grammar.automaton, orthography.equivalents, token_trie)
        self._contrast_scorer = ContrastScorer(orthography, token_trie, config.contrast)

    def decode(self, lattice: Lattice, follows_wake_word: bool = False) -> RecognitionResult:
        """With `follows_wake_word`, the speech is addressed to the model, so any carrier may hold a wildcard."""
        search_result = search_nbest(
            lattice, decode_greedy(lattice), self._graph, self.orthography, self._config.search
        )
        transcript, is_prefix = search_result.transcript, search_result.is_prefix
        candidate = self._assess_closed(search_result)
        if self.grammar.has_wildcards and not (candidate and _is_verbatim(candidate)):
            wildcard_candidate, is_wildcard_prefix = self._search_wildcards(lattice, transcript, follows_wake_word)
            candidate, is_prefix = (
                self._select_candidate(candidate, wildcard_candidate),
                is_prefix or is_wildcard_prefix,
            )
        prefix_state = ParseState.PARTIAL if is_prefix else ParseState.OUT_OF_GRAMMAR
        if not candidate:
            reason = RejectionReason.OUT_OF_GRAMMAR if fold_text(transcript.text) else RejectionReason.NO_SPEECH
            return RecognitionResult.from_rejection(reason, transcript.text.strip(), prefix_state)
        return self._build_result(lattice, candidate, transcript, prefix_state)

    def _assess_closed(self, result: TransducerSearchResult) -> Candidate | None:
        if not (ranked := rank_hypotheses(result, self.orthography)):
            return None
        best, config = ranked.ranking[0], self._config
        comparison = compare_with_transcript(best, result.transcript, self.orthography, config.rejection)
        return self._build_candidate(self.grammar.automaton, result, *ranked, comparison)

    def _build_candidate(
        self,
        automaton: Automaton,
        result: TransducerSearchResult,
        ranking: Sequence[TransducerHypothesis],
        logits: Floats,
        comparison: TranscriptComparison,
    ) -> Candidate:
        is_close = ranking[0].score > result.transcript.score - self._config.search.poor_fit_loss
        log_odds = compute_rejection_log_odds(comparison, self._config.rejection)
        return Candidate(automaton, ranking, logits, comparison, log_odds, is_close and not comparison.is_contradicted)

    def _search_wildcards(
        self, lattice: Lattice, transcript: FreeTranscript, follows_wake_word: bool
    ) -> tuple[Candidate | None, bool]:
        """Return the best sentence with a wildcard, and whether the transcript may be the start of one."""
        config, orthography = self._config, self.orthography
        if not (entries := wildcards.list_spans(transcript.text, orthography, config.wildcards)):
            return None, False
        automaton = self.grammar.fill_wildcards(entries)
        graph = self._graph.with_automaton(automaton)
        result = search_nbest(lattice, transcript, graph, orthography, config.wildcards.search)
        nbest = wildcards.select_best_spans([hypothesis for hypothesis in result.nbest if hypothesis.text])
        nbest = [hypothesis for hypothesis in nbest if self._is_addressed(hypothesis, transcript, follows_wake_word)]
        if not (ranked := rank_hypotheses(result._replace(nbest=nbest), orthography)):
            return None, False
        best = wildcards.move_fillers_out(ranked.ranking[0], self.grammar, orthography)
        carrier = wildcards.extract_carrier(best, transcript, orthography)
        comparison = compare_with_transcript(carrier.hypothesis, carrier.transcript, orthography, config.rejection)
        if comparison.features.mismatch > config.wildcards.max_carrier_mismatch:
            return None, False
        if wildcards.has_invalid_span(carrier, transcript.text, orthography) or wildcards.has_second_command(
            carrier, transcript.text, self.grammar, automaton, orthography
        ):
            comparison = comparison._replace(is_contradicted=True)
        candidate = self._build_candidate(automaton, result, [best, *ranked.ranking[1:]], ranked.logits, comparison)
        return candidate, result.is_prefix

    def _is_addressed(self, hypothesis: TransducerHypothesis, transcript: FreeTranscript, has_wake_word: bool) -> bool:
        """Return whether a sentence with a wildcard can be told from conversation."""
        carrier = wildcards.extract_carrier(hypothesis, transcript, self.orthography)
        return bool(carrier.hypothesis.words) and (
            has_wake_word
            or wildcards.is_distinctive(carrier, self.orthography, self._config.wildcards)
            # As in "turn off the lights in five minutes".
            or any(wildcards.is_command(text, self.grammar) for text in wildcards.get_wildcard_texts(hypothesis.parse))
        )

    def _select_candidate(self, closed: Candidate | None, wildcard: Candidate | None) -> Candidate | None:
        """Return the likelier. A wildcard fits any words, so it gets only the probability that `closed` leaves.

        In turn, a wildcard that fits makes it likelier that a word close to a listed one was really spoken.
        """
        if not closed or not wildcard or wildcard.rejection_log_odds > 0:
            is_wildcard_closer = wildcard and (not closed or wildcard.ranking[0].score > closed.ranking[0].score)
            return wildcard if is_wildcard_closer and not (closed and closed.rejection_log_odds < 0) else closed
        log_odds = closed.rejection_log_odds + self._config.wildcards.closed_penalty
        if log_odds < 0:
            return closed._replace(rejection_log_odds=log_odds)
        return wildcard._replace(rejection_log_odds=float(np.logaddexp(wildcard.rejection_log_odds, -log_odds)))

    def _build_result(
        self, lattice: Lattice, candidate: Candidate, transcript: FreeTranscript, prefix_state: ParseState
    ) -> RecognitionResult:
        best, temperature = candidate.ranking[0], self._config.rejection.margin_temperature
        *command_scores, other_score, no_speech_score = candidate.logits
        scores = dict(zip((hypothesis.parse.command for hypothesis in candidate.ranking), command_scores, strict=True))
        rival_scores = {}
        if not candidate.comparison.is_contradicted and not best.parse.wildcard_slots:
            rival_scores = self._contrast_scorer.score_rivals(lattice, candidate.ranking, candidate.automaton)
        max_score = -max(rival_scores.values(), default=-math.inf) / temperature
        other_score = max(other_score, rival_scores.pop(Command(OUT_OF_SCOPE), -math.inf))
        scores |= {command: max(score, scores.get(command, -math.inf)) for command, score in rival_scores.items()}
        commands = [best.parse.command, *sorted(list(scores)[1:], key=lambda command: -scores[command])]
        return RecognitionResult(
            commands,
            np.array([*map(scores.get, commands), other_score, no_speech_score]) / temperature,
            best.parse.text,
            candidate.rejection_log_odds,
            transcript=transcript.text.strip(),
            max_score=-math.inf if candidate.comparison.is_contradicted else max_score,
            parse_states=ParseStates(
                ParseState.EXTENDABLE
                if best.parse.wildcard_slots
                else get_sentence_state(candidate.automaton, best.words),
                ParseState.EXTENDABLE if candidate.is_sentence else prefix_state,
            ),
        )


def _is_verbatim(candidate: Candidate) -> bool:
    return candidate.comparison.features.mismatch == 0 and not candidate.comparison.is_contradicted
