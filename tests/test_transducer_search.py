"""The transducer's search and rejection on constructed lattices, without the pretrained model."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from slu.grammar.loading import build_grammar, read_grammar
from slu.grammar.orthography import build_orthography
from slu.models.parakeet import LANGUAGES
from slu.runtime.decoding.config import TranscriptRejectionConfig, TransducerBeamConfig, TransducerSearchConfig
from slu.runtime.decoding.spelling import fold_text
from slu.runtime.decoding.spelling_graph import SpellingGraph
from slu.runtime.decoding.transcript_rejection import compare_with_transcript
from slu.runtime.decoding.transducer_nbest import search_nbest
from slu.runtime.decoding.transducer_search import FreeTranscript, decode_greedy, search_prefixes, select_sentences
from slu.runtime.grammar.normalization import verbalize_number
from slu.runtime.hashing import create_rng
from tests.helpers import write_file
from tests.scripted_lattice import ScriptedLattice, build_text_lattice

EXHAUSTIVE = TransducerBeamConfig(beam_size=10**6, beam_threshold=500, duration_threshold=500)
PHRASES = """
timer: ["set a timer for {1..30:minutes} minutes"]
dim: ["dim to {0..100:level} percent"]
code: ["code {0..9:first} {0..9:second} {0..9:third}"]
light: ["turn on the (kitchen|café) lights"]
cancel: [nevermind]
"""


@given(
    st.lists(st.lists(st.sampled_from(["ab", "b", "ba"]), min_size=1, max_size=2).map(tuple), min_size=1, max_size=4),
    st.integers(0, 999),
    st.booleans(),
)
def test_search_matches_sum_over_all_paths(sentences, seed, has_punctuation):
    """Punctuation of duration 0 would give infinitely many paths, so each example has only one of the two."""
    tokens = [" a", " B", "b", "ab", "bá", *["."] * has_punctuation, ""]
    durations, totals = range(has_punctuation, 3), {}

    def spell(sequence):
        return fold_text("".join(tokens[token] for token in sequence))

    def get_scores(sequence, frame):
        rng = create_rng(seed, spell(sequence), frame)
        duration_scores = log_softmax(rng.normal(size=3))
        duration_scores[0] -= 1000 * has_punctuation
        return log_softmax(rng.normal(size=len(tokens))), duration_scores.tolist()

    def visit(sequence, frame, score):
        if not any("".join(words).startswith(spell(sequence)) for words in sentences):
            return
        if frame >= 3:
            totals[spell(sequence)] = totals.get(spell(sequence), 0) + math.exp(score)
            return
        token_scores, duration_scores = get_scores(sequence, frame)
        for duration in durations:
            visit(sequence, frame + max(duration, 1), score + token_scores[-1] + duration_scores[duration])
            for token, token_score in enumerate(token_scores[:-1]):
                visit([*sequence, token], frame + duration, score + token_score + duration_scores[duration])

    visit([], 0, 0.0)
    lattice, grammar = (
        ScriptedLattice(tokens, 3, get_scores),
        build_grammar({"go": list(map(" ".join, sentences))}, "eo"),
    )
    beam = search_prefixes(lattice, SpellingGraph(grammar.strict, [], lattice.transducer.token_trie), EXHAUSTIVE)
    expected = {words: math.log(totals["".join(words)]) for words in sentences}
    assert {words: prefix.score for words, prefix in select_sentences(beam).items()} == pytest.approx(expected)


def recognize_text(text, grammar):
    orthography, lattice = build_orthography(grammar), build_text_lattice(text)
    graph = SpellingGraph(grammar.automaton, orthography.equivalents, lattice.transducer.token_trie)
    transcript, nbest, _ = search_nbest(lattice, decode_greedy(lattice), graph, orthography, TransducerSearchConfig())
    assert transcript.text == text
    return nbest[0], compare_with_transcript(nbest[0], transcript, orthography, TranscriptRejectionConfig())


@pytest.fixture(scope="module")
def grammar(tmp_path_factory):
    return read_grammar([write_file(tmp_path_factory.mktemp("grammar") / "phrases.yaml", PHRASES)], "en", [])


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("Set a timer for 15 minutes.", "set a timer for 15 minutes"),
        ("set a timer for twenty-five minutes", "set a timer for 25 minutes"),
        ("Dim to 50%.", "dim to 50 percent"),
        ("dim to a hundred per cent", "dim to 100 percent"),
        ("Code 407.", "code 4 0 7"),
        ("code four oh seven", "code 4 0 7"),
        ("Turn on the cafe lights!", "turn on the café lights"),
        ("Could you turn on kitchen lights, please?", "turn on the kitchen lights"),
        ("Never mind.", "nevermind"),
    ],
)
def test_other_spellings_of_sentence_match_exactly(grammar, text, expected_text):
    hypothesis, comparison = recognize_text(text, grammar)
    assert (hypothesis.parse.text, comparison.is_contradicted) == (expected_text, False)
    assert (comparison.features.gap, comparison.features.mismatch) == (pytest.approx(0, abs=0.05), 0)


@pytest.mark.parametrize(
    "text",
    [
        "Don't turn on the kitchen lights.",
        "Turn on the kitchen lights. No.",
        "Did you turn on the kitchen lights?",
        "Set a timer for 90 minutes.",
        "set a timer for ninety minutes",
        "Set a timer for 2.5 minutes.",
        "Set a timer for 205 minutes.",
        "Set a timer for 2, 5 minutes.",
        "Dim to -5%.",
        "dim to two hundred percent",
        "Code 4077.",
        "Code forty seven.",
        "Code four, twenty-seven.",
        "Turn off the kitchen lights.",
    ],
)
def test_extra_word_or_other_number_contradicts_hypothesis(grammar, text):
    hypothesis, comparison = recognize_text(text, grammar)
    assert comparison.is_contradicted or hypothesis.score < -TransducerSearchConfig.fallback_loss


@pytest.mark.parametrize(("text", "is_contradicted"), [("Turn the kitchen lights.", True), ("Turn on kitchen.", False)])
def test_omitted_polarity_word_contradicts_hypothesis(grammar, text, is_contradicted):
    hypothesis, _ = recognize_text("turn on the kitchen lights", grammar)
    transcript, orthography = FreeTranscript(text, [0.0] * len(text), 0.0), build_orthography(grammar)
    comparison = compare_with_transcript(hypothesis, transcript, orthography, TranscriptRejectionConfig())
    assert comparison.is_contradicted == is_contradicted


@pytest.mark.parametrize("language", LANGUAGES)
def test_numbers_match_in_digits_and_words_in_every_language(tmp_path, language):
    grammar = read_grammar([write_file(tmp_path / "phrases.yaml", 'set: ["x {1..40:n}"]')], language, [])
    for text in ("X 21.", *(f"x {' '.join(words)}" for words in verbalize_number("21", language)[:3])):
        hypothesis, comparison = recognize_text(text, grammar)
        assert (hypothesis.parse.command.slots, comparison.is_contradicted) == ((("n", 21),), False)
