"""The CTC prefix beam search, against brute force and against torch's CTC loss."""

import math
from itertools import groupby, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from slu.grammar.loading import build_grammar
from slu.runtime.decoding.config import BeamConfig, SearchConfig
from slu.runtime.decoding.ctc_search import complete_prefixes, search_prefixes, select_sentences
from slu.runtime.decoding.graph import DecodingGraph

# With a repeated phoneme, a word that is a prefix of another, and two homophones.
PRONUNCIATIONS = {"ab": [1, 2], "b": [2], "bb": [2, 2], "abc": [1, 2, 3], "c": [3], "see": [3]}
SENTENCES = st.lists(
    st.lists(st.sampled_from(list(PRONUNCIATIONS)), min_size=1, max_size=3).map(tuple), min_size=1, max_size=6
)
EXHAUSTIVE = BeamConfig(beam_size=10**6, beam_threshold=500, max_prefixes_per_parse=10**6)


def build_graph(sentences):
    grammar = build_grammar({"go": [" ".join(words) for words in sentences]}, "en")
    return DecodingGraph(grammar.strict, PRONUNCIATIONS, SearchConfig.filler_penalty)


def search_sentences(sentences, posteriors, config):
    return select_sentences(search_prefixes(build_graph(sentences), posteriors, config))


def to_phonemes(words):
    return [phoneme for word in words for phoneme in PRONUNCIATIONS[word]]


def sample_posteriors(seed, frame_count):
    return np.random.default_rng(seed).dirichlet([0.7] * 4, frame_count) + 1e-6


@given(SENTENCES, st.integers(0, 999))
def test_search_matches_sum_over_all_alignments(sentences, seed):
    sentences, posteriors, totals = [*sentences, ("b",)], sample_posteriors(seed, 5), {}
    for alignment in product(range(4), repeat=5):
        phonemes = tuple(phoneme for phoneme, _ in groupby(alignment) if phoneme)
        totals[phonemes] = totals.get(phonemes, 0) + posteriors[range(5), alignment].prod()
    probabilities = {words: totals.get(tuple(to_phonemes(words))) for words in sentences}
    expected = {words: math.log(probability) for words, probability in probabilities.items() if probability}
    assert search_sentences(sentences, posteriors, EXHAUSTIVE) == pytest.approx(expected)


@given(SENTENCES, st.integers(0, 999))
def test_search_matches_torch_ctc_loss(sentences, seed):
    posteriors = sample_posteriors(seed, 30)
    log_posteriors, targets = torch.from_numpy(posteriors).log(), {words: to_phonemes(words) for words in sentences}
    expected = {
        words: -F.ctc_loss(log_posteriors, torch.tensor(target), [30], [len(target)], reduction="sum").item()
        for words, target in targets.items()
    }
    assert search_sentences(sentences, posteriors, EXHAUSTIVE) == pytest.approx(expected)
    pruned = search_sentences(sentences, posteriors, SearchConfig.second_pass)
    assert max(pruned.values()) == pytest.approx(max(expected.values()), abs=0.01)


def test_prefixes_are_completed_when_clip_is_too_short_for_any_sentence():
    graph, posteriors = build_graph([("ab", "abc", "bb", "c")]), sample_posteriors(0, 2)
    prefix_scores = search_prefixes(graph, posteriors, SearchConfig.first_pass)
    assert select_sentences(prefix_scores) == {}
    completed = complete_prefixes(graph, prefix_scores, 4, np.log(posteriors.min()))
    assert list(completed) == [("ab", "abc", "bb", "c")]
    assert max(completed.values()) < -3
