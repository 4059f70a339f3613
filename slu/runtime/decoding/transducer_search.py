"""Greedy decoding and grammar-constrained beam search for a token-and-duration transducer (Xu et al., 2023)."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..grammar.automaton import Words
from .config import TransducerBeamConfig
from .spelling_graph import SpellingGraph, SpellingState
from .transducer import Distribution, Lattice, LatticePosition, TokenSequence

MAX_TOKENS_PER_FRAME = 10  # stops a loop of tokens of duration 0


class FreeTranscript(NamedTuple):
    """The `text` that greedy decoding gives without the grammar.

    `character_scores` has, for each character, an equal part of its token's log-probability. `score` is that of the
    whole path, with its blanks and durations. `positions` has the search's position after each token, by the length
    of the text so far.
    """

    text: str
    character_scores: list[float]
    score: float
    positions: Mapping[int, LatticePosition] = {}

    def get_position(self, text_length: int) -> LatticePosition:
        """Return the position after the token that completes the first `text_length` characters."""
        return next(position for length, position in self.positions.items() if length >= text_length)


class Prefix(NamedTuple):
    """`score` sums over the paths that spell the same text. The other fields are those of the best path."""

    score: float
    path_score: float
    tokens: TokenSequence


# Prefixes by their state in the spelling graph and the words before it.
Beam = dict[tuple[SpellingState, Words], Prefix]


def decode_greedy(lattice: Lattice) -> FreeTranscript:
    transducer, sequence = lattice.transducer, lattice.root
    text, character_scores, score, frame, token_count = "", [], 0.0, 0, 0
    positions = {}
    while frame < len(lattice.frames):
        ((token_scores, duration_scores),) = lattice.get_distributions([sequence], frame)
        token, duration = int(token_scores.argmax()), duration_scores.index(max(duration_scores))
        score += float(token_scores[token]) + duration_scores[duration]
        if token != transducer.blank:
            sequence, token_text = lattice.append_token(sequence, token), transducer.tokens[token]
            text, token_count = text + token_text, token_count + 1
            character_scores += [float(token_scores[token]) / len(token_text) for _ in token_text]
            positions[len(text)] = LatticePosition(sequence, frame + duration)
        if duration or token == transducer.blank or token_count == MAX_TOKENS_PER_FRAME:
            frame, token_count = frame + max(duration, 1), 0
    return FreeTranscript(text, character_scores, score, positions)


def search_prefixes(lattice: Lattice, graph: SpellingGraph, config: TransducerBeamConfig) -> Beam:
    """Return the prefixes of `graph`'s sentences that reach the end of the clip, by a time-synchronous beam search."""
    frame_count = len(lattice.frames)
    beams: list[Beam] = [{} for _ in range(frame_count + 1)]  # by the next frame to read
    beams[0][graph.get_word_boundary(graph.automaton.start()), ()] = Prefix(0.0, 0.0, lattice.root)
    # Scores only fall with time, so the best prefix at or after a frame bounds what is worth keeping at that frame.
    best_scores = [0.0] + [-math.inf] * frame_count

    def add_prefix(frame: int, key: tuple[SpellingState, Words], prefix: Prefix) -> None:
        if rival := beams[frame].get(key):
            best = prefix if prefix.path_score > rival.path_score else rival
            total = max(prefix.score, rival.score) + math.log1p(math.exp(-abs(prefix.score - rival.score)))
            prefix = Prefix(total, best.path_score, best.tokens)
        beams[frame][key] = prefix
        while frame >= 0 and best_scores[frame] < prefix.score:
            best_scores[frame], frame = prefix.score, frame - 1

    def extend_prefix(frame: int, key: tuple[SpellingState, Words], prefix: Prefix, distribution: Distribution) -> None:
        (state, words), (token_scores, duration_scores) = key, distribution
        min_duration_score = max(duration_scores) - config.duration_threshold
        steps = [(duration, score) for duration, score in enumerate(duration_scores) if score >= min_duration_score]
        arcs, blank_score = state.arcs, float(token_scores[-1])
        arc_scores = token_scores[arcs.tokens]
        best_token_score = float(arc_scores.max(initial=blank_score))
        indices = np.flatnonzero(arc_scores >= best_token_score - config.beam_threshold)
        if len(indices) > config.beam_size:
            indices = indices[np.argpartition(-arc_scores[indices], config.beam_size)[: config.beam_size]]
        options = [(-1, blank_score), *zip(indices.tolist(), arc_scores[indices].tolist(), strict=True)]
        for index, token_score in sorted(options, key=lambda option: -option[1]):
            for duration, duration_score in steps:
                target_frame = min(frame + (duration if index >= 0 else max(duration, 1)), frame_count)
                score = token_score + duration_score
                if prefix.score + score < best_scores[target_frame] - config.beam_threshold:
                    continue
                target_key, tokens = key, prefix.tokens
                if index >= 0:
                    target, passed_words = arcs.targets[index]
                    target_key = target, words + passed_words
                    tokens = lattice.append_token(tokens, int(arcs.tokens[index]))
                add_prefix(target_frame, target_key, Prefix(prefix.score + score, prefix.path_score + score, tokens))

    for frame in range(frame_count):
        for _ in range(MAX_TOKENS_PER_FRAME):
            min_score = best_scores[frame] - config.beam_threshold
            survivors = [entry for entry in beams[frame].items() if entry[1].score >= min_score]
            if not survivors:
                break
            survivors = sorted(survivors, key=lambda entry: -entry[1].score)[: config.beam_size]
            beams[frame] = {}  # for the tokens of duration 0
            distributions = lattice.get_distributions([prefix.tokens for _, prefix in survivors], frame)
            for (key, prefix), distribution in zip(survivors, distributions, strict=True):
                extend_prefix(frame, key, prefix, distribution)
    return beams[-1]


def select_sentences(beam: Beam) -> dict[Words, Prefix]:
    """Return the prefixes in `beam` that are complete sentences, with the best spelling of each."""
    sentences: dict[Words, Prefix] = {}
    for (state, words), prefix in sorted(beam.items(), key=lambda entry: -entry[1].score):
        for phrase in state.final_phrases:
            sentences.setdefault(words + phrase, prefix)
    return sentences
