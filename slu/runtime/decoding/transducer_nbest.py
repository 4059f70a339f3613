"""From a transducer's lattice to its free transcript and an N-best list of the grammar's sentences."""

import math
from typing import NamedTuple

import numpy as np

from ..grammar.automaton import START_STATE, Arc, Automaton, Parse, Words
from ..grammar.command import OUT_OF_SCOPE, Command
from ..grammar.traversal import complete_sentence
from ..types import Floats
from .config import TransducerBeamConfig, TransducerSearchConfig
from .spelling import Orthography, fold_text, split_terms
from .spelling_graph import SpellingGraph
from .transducer import Lattice
from .transducer_search import Beam, FreeTranscript, search_prefixes, select_sentences


class TransducerHypothesis(NamedTuple):
    """One parse of one sentence, with its log-probability. `text` is how the transducer wrote it."""

    words: Words
    parse: Parse
    score: float
    text: str


class TransducerSearchResult(NamedTuple):
    """`nbest` is sorted by falling score.

    `transcript.score` is summed over paths, as the hypotheses' are. `is_prefix` says whether the transcript may be the
    start of a sentence.
    """

    transcript: FreeTranscript
    nbest: list[TransducerHypothesis]
    is_prefix: bool


class RankedHypotheses(NamedTuple):
    """Each command's best hypothesis, the best first, and the logits that `RecognitionResult` describes."""

    ranking: list[TransducerHypothesis]
    logits: Floats


def search_nbest(
    lattice: Lattice,
    transcript: FreeTranscript,
    graph: SpellingGraph,
    orthography: Orthography,
    config: TransducerSearchConfig,
) -> TransducerSearchResult:
    """Search with a narrow beam, and again with a wide one if the best sentence is well under the free `transcript`.

    If the search finishes no command, the best prefix is completed, to a hypothesis with no `text`.
    """
    if not graph.automaton.strict.arcs[START_STATE]:
        return TransducerSearchResult(transcript, [], is_prefix=False)

    def search(beam_config: TransducerBeamConfig) -> tuple[Beam, list[TransducerHypothesis]]:
        beam, nbest = search_prefixes(lattice, graph, beam_config), []
        for words, prefix in select_sentences(beam).items():
            # The graph ignores punctuation and spaces, so it also reads `2.5` as 25, and `205` as 20 and 5.
            if orthography.has_same_numbers(text := lattice.to_text(prefix.tokens.to_list()), words):
                nbest += [
                    TransducerHypothesis(words, parse, prefix.score, text) for parse in graph.automaton.parse(words)
                ]
        return beam, nbest

    beam, nbest = search(config.first_pass)
    letters = fold_text(transcript.text)
    score = next((hypothesis.score for hypothesis in nbest if fold_text(hypothesis.text) == letters), None)
    if score is None:
        score = _score_spelling(lattice, letters, config.first_pass)
    transcript = transcript._replace(score=max(transcript.score, score))

    prefix_loss = transcript.score - max(prefix.score for prefix in beam.values())
    sentence_loss = transcript.score - nbest[0].score if nbest else math.inf
    if sentence_loss > config.poor_fit_loss and prefix_loss < config.max_second_pass_loss:
        beam, wide_nbest = search(config.second_pass)
        nbest = wide_nbest or nbest
    score = (nbest[0].score if nbest else transcript.score) - config.fallback_loss
    if not _has_command(nbest):
        (_, words), _ = max(beam.items(), key=lambda entry: entry[1].score)
        heard_words = {term.text for term in split_terms(transcript.text)}
        sentence = complete_sentence(graph.automaton, words, heard_words)
        nbest += [TransducerHypothesis(sentence, parse, score, "") for parse in graph.automaton.parse(sentence)]
    return TransducerSearchResult(transcript, nbest, prefix_loss < config.max_prefix_loss)


def rank_hypotheses(result: TransducerSearchResult, orthography: Orthography) -> RankedHypotheses | None:
    """Return None if `result` has no command.

    A transcript that is empty, or has only fillers, competes with the commands: every hypothesis would be close to it.
    """
    best_by_command: dict[Command, TransducerHypothesis] = {}
    for hypothesis in result.nbest:
        best_by_command.setdefault(hypothesis.parse.command, hypothesis)
    ranking = [hypothesis for command, hypothesis in best_by_command.items() if command.intent != OUT_OF_SCOPE]
    if not ranking:
        return None
    other_scores = [
        hypothesis.score for command, hypothesis in best_by_command.items() if command.intent == OUT_OF_SCOPE
    ]
    text, transcript_score = result.transcript.text, result.transcript.score
    if fold_text(text) and not orthography.normalize(text) and fold_text(text) != fold_text(ranking[0].text):
        other_scores.append(transcript_score)
    reject_scores = max(other_scores, default=-math.inf), -math.inf if fold_text(text) else transcript_score
    scores = np.array([*(hypothesis.score for hypothesis in ranking), *reject_scores])
    return RankedHypotheses(ranking, scores - ranking[0].score)


def _has_command(nbest: list[TransducerHypothesis]) -> bool:
    return any(hypothesis.parse.command.intent != OUT_OF_SCOPE for hypothesis in nbest)


def _score_spelling(lattice: Lattice, letters: str, config: TransducerBeamConfig) -> float:
    """Return the log-probability of `letters`, summed over their tokenizations and alignments."""
    automaton = Automaton([[Arc(1, letters)] if letters else [], []], {1: Command("")}, {})
    beam = search_prefixes(lattice, SpellingGraph(automaton, [], lattice.transducer.token_trie), config)
    prefixes = select_sentences(beam) if letters else beam
    return max((prefix.score for prefix in prefixes.values()), default=-math.inf)
