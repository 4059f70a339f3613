"""From written numbers, letters and symbols to words, and their equivalents in a transcript."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.grammar.loading import read_grammar
from slu.grammar.orthography import build_orthography
from slu.models.parakeet import LANGUAGES
from slu.runtime.decoding.spelling import fold_text
from slu.runtime.grammar.normalization import find_numbers, normalize_words
from slu.runtime.grammar.orthography import create_orthography, extend_orthography
from tests.helpers import write_file
from tests.test_transducer_search import recognize_text

NAMES = '["Lamp 2", PS5, Room 101, Room 214, A/C, Lamp A, 2nd Floor, First Floor, "1,500", ".5", "−5"]'


def read_names(directory, names, language="en"):
    sentences = '["use {name}", "{1..30:n} second[s] timer"]'
    text = f"intents: {{Use: {{data: [{{sentences: {sentences}}}]}}}}\nlists: {{name: {{values: {names}}}}}"
    errors = []
    grammar = read_grammar([write_file(directory / "s.yaml", text)], language, errors)
    assert not errors
    return grammar


@pytest.fixture(scope="module")
def grammar(tmp_path_factory):
    return read_names(tmp_path_factory.mktemp("names"), NAMES)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "1,500", "one thousand five hundred"),
        ("en", "1.500", "one point five"),
        ("en", ".5", "zero point five"),
        ("en", "−5", "minus five"),
        ("en", "(-.5)", "minus zero point five"),
        ("en", "3.14159", "three point one four one five nine"),
        ("en", "v1.5 1.5x", "v one point five one point five x"),
        ("en", "5-10 COVID-19", "five ten covid nineteen"),
        ("en", "7:30 007 1.2.3", "seven thirty zero zero seven one two three"),
        ("en", "PS5 2nd 80's 5%", "ps5 2nd 80's five %"),
        ("en", "A/C p.m. km/h", "ac pm km h"),
        ("de", "1.500", "eintausendfünfhundert"),
        ("de", "1,500", "eins komma fünf"),
        ("de", "2.5", "zwei komma fünf"),
        ("de-CH", "1'500.5", "eintausendfünfhundert komma fünf"),
        ("fr", "-2,5", "moins deux virgule cinq"),
        ("uk", "5", "п'ять"),
    ],
)
def test_text_is_spoken_by_conventions_of_language(language, text, expected):
    assert " ".join(normalize_words(text, language)) == expected


@given(st.integers(-(10**11), 10**11), st.sampled_from(["", ".5", ".25", ".007"]))
def test_formatted_number_keeps_its_value(integer, decimals):
    english = f"{integer:,}{decimals}"
    german = english.translate(str.maketrans(",.-", ".,−"))
    assert find_numbers(english, "en") == find_numbers(german, "de") == [f"{integer}{decimals}"]


@given(st.text("019.,-−'/ :aAs%", max_size=12), st.sampled_from(["en", "de", "ru"]))
def test_normalization_is_idempotent(text, language):
    words = normalize_words(text, language)
    assert normalize_words(" ".join(words), language) == words


@pytest.mark.parametrize(
    ("language", "word"),
    [("es", "una"), ("fr", "une"), ("de", "eine"), ("de", "einen"), ("pl", "jedną"), ("ru", "одну"), ("cs", "jedna")],
)
def test_inflected_number_fills_range_and_matches_digit(tmp_path, language, word):
    grammar = read_grammar([write_file(tmp_path / "s.yaml", 'a: ["x {1..3:n}"]\nb: [y 1 z]')], language, [])
    assert grammar.parse(f"x {word}")[0].command.slots == (("n", 1),)
    hypothesis, comparison = recognize_text(f"y {word} z", grammar)
    assert (hypothesis.parse.text, comparison.features.mismatch, comparison.is_contradicted) == ("y 1 z", 0, False)


@pytest.mark.parametrize(
    ("name", "transcripts"),
    [
        ("Lamp 2", ["lamp 2", "lamp two"]),
        ("PS5", ["PS5", "PS five", "P.S. 5"]),
        ("Room 101", ["room 101", "room one oh one", "room a hundred and one"]),
        ("Room 214", ["room two fourteen"]),
        ("A/C", ["AC", "A.C.", "a c", "A/C"]),
        ("Lamp A", ["lamp A."]),
        ("2nd Floor", ["second floor", "2nd floor"]),
        ("First Floor", ["1st floor"]),
        ("1,500", ["1,500", "1500", "one thousand five hundred"]),
        (".5", ["0.5", "point five"]),
        ("−5", ["-5", "minus five"]),
    ],
)
def test_each_spelling_of_name_matches_exactly(grammar, name, transcripts):
    for transcript in transcripts:
        hypothesis, comparison = recognize_text(f"Use {transcript}", grammar)
        assert (hypothesis.parse.text, comparison.is_contradicted) == (f"use {name}", False)
        assert comparison.features.mismatch == 0


def test_letter_a_is_not_dropped_as_article(grammar):
    normalize = build_orthography(grammar).normalize
    assert [term.text for term in normalize("a c, lamp A, a timer")] == ["ac", "lamp", "a", "timer"]


def test_sign_and_leading_point_are_part_of_transcribed_number(grammar):
    orthography = build_orthography(grammar)
    assert not any(orthography.has_same_numbers(text, ["five"]) for text in ("by .5", "by −5", "by -5"))


def test_unit_second_is_no_ordinal(grammar):
    assert build_orthography(grammar).has_same_numbers("20 second timer", ["twenty", "second", "timer"])


def test_extension_adds_equivalents_of_new_names(tmp_path, grammar):
    orthography = build_orthography(read_names(tmp_path, "[fan]"))
    extended = extend_orthography(orthography, grammar.automaton, "en")
    assert set(map(tuple, extended.equivalents)) == set(map(tuple, build_orthography(grammar).equivalents))
    assert extend_orthography(extended, grammar.automaton, "en") is extended


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_negations_and_opposites(language):
    orthography = create_orthography(language, [], {})
    assert set() < set(orthography.negation_words) < set(orthography.polarity_words)
    assert all(word == fold_text(word) for word in orthography.polarity_words)
