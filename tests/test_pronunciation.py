"""Pronunciations, unpronounceable words and homophonous sentences."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from slu.data.clips import ClipKind, Split
from slu.data.sources import read_sources
from slu.grammar.homophones import find_homophones
from slu.grammar.loading import BUILT_IN_COMMANDS, build_grammar, read_grammar
from slu.grammar.pronunciation import get_espeak_language, join_clitics, phonemize_word, validate_pronounceable
from slu.runtime.errors import UserError
from slu.runtime.grammar.normalization import normalize_words
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.tts.default_voices import get_default_voices
from slu.tts.synthesis import TtsPrompt
from slu.tts.voices import load_voices
from tests.helpers import HOUSEHOLD_YAML, write_file

PHRASES = st.lists(
    st.sampled_from("right write to two ice cream I scream bed room bedroom".split()), min_size=1, max_size=2
)


@pytest.mark.parametrize(
    ("word", "language"),
    [("打开", "zh"), ("あけて", "ja"), ("פתח", "he"), ("включи", "en"), ("افتح", "de"), ("ເປີດ", "en")],
)
def test_validation_rejects_words_that_would_be_spelled_out(word, language):
    with pytest.raises(UserError, match="cannot be spoken"):
        validate_pronounceable([word], language)


@pytest.mark.parametrize(
    ("word", "language"), [("включи", "ru"), ("TV", "ru"), ("افتح", "ar"), ("켜줘", "ko"), ("खोलो", "hi"), ("Ω", "en")]
)
def test_validation_accepts_the_script_of_the_language(word, language):
    validate_pronounceable([word], language)
    assert 0 < len(phonemize_word(word, language)) <= 8


@example(["right", "right right", "right write"], True)
@given(st.lists(PHRASES.map(" ".join), min_size=2, max_size=8, unique=True), st.booleans())
def test_homophone_search_agrees_with_enumeration(tmp_path_factory, phrases, is_in_list):
    pronunciations = {sum((phonemize_word(word, "en-us") for word in phrase.split()), ()) for phrase in phrases}
    if is_in_list:
        text = f"intents: {{Go: {{data: [{{sentences: ['go {{x}} now']}}]}}}}\nlists: {{x: {{values: {phrases}}}}}"
        grammar = read_grammar([write_file(tmp_path_factory.mktemp("list") / "s.yaml", text)], "en", [])
    else:
        grammar = build_grammar({phrase: [phrase] for phrase in phrases}, "en")
    assert bool(find_homophones(grammar)) == (len(pronunciations) < len(phrases))


def test_homophone_error_names_both_lines_and_ignores_equal_commands(tmp_path):
    file = write_file(tmp_path / "s.yaml", "a: [go right, go write]\nb: ['set {1..9:n}']\nc: [set for]")
    (error,) = find_homophones(read_grammar([file], "en", []))
    assert error.startswith("s.yaml line 3: 'set for' sounds the same as 'set 4' at s.yaml line 2")


@pytest.mark.parametrize("file", [BUILT_IN_COMMANDS, HOUSEHOLD_YAML])
def test_bundled_grammars_have_no_homophones(file):
    assert find_homophones(read_grammar([file], "en", [])) == []


@pytest.mark.parametrize(
    ("word", "voice", "expected"),
    [
        ("l'", "fr", "l"),
        ("d'", "fr", "d"),
        ("c'", "fr", "s"),
        ("y", "fr", "i"),
        ("l'", "it", "l"),
        ("'s", "en-us", "z"),
        ("S", "en-us", "ɛs"),
        ("w", "pl", "v"),
        ("в", "ru", "v"),
        ("k", "cs", "k"),
    ],
)
def test_clitic_is_not_pronounced_as_letter_name(word, voice, expected):
    assert "".join(phonemize_word(word, voice)) == expected


@pytest.mark.parametrize(
    ("language", "template", "value", "expected_text", "expected_phonemes"),
    [
        ("fr", "vide l'{x}", "eau", "vide l'eau", "vid lo"),
        ("en", "{x}s off", "fan", "fans off", "fænz ɔf"),
        ("en", "{x}'s fan", "Ben", "Ben's fan", "bɛnz fæn"),
        ("en", "size {x}", "S", "size S", "saɪz ɛs"),
        ("en", "{x} off", "A/C", "A.C. off", "eɪsiː ɔf"),
        ("en", "ten {x}", "a.m.", "ten A.M.", "tɛn eɪɛm"),
    ],
)
def test_synthesizer_and_phoneme_lexicon_agree(tmp_path, language, template, value, expected_text, expected_phonemes):
    text = f'intents: {{Go: {{data: [{{sentences: ["{template}"]}}]}}}}\nlists: {{x: {{values: ["{value}"]}}}}'
    sources = read_sources([write_file(tmp_path / "s.yaml", text)], tmp_path, True, language)
    grammar, voice = sources.apply_lexicon(None).grammar, load_voices([], language).espeak
    words = SentenceSampler(grammar.strict, create_rng()).sample_with_intent("Go")
    prompt = TtsPrompt("", grammar.to_written_form(words), voice, "", ClipKind.COMMAND, Split.TRAIN)
    assert prompt.engine_text == expected_text
    assert normalize_words(prompt.spoken_text, language) == words
    phonemes = ["".join(phonemize_word(grammar.spellings[word], get_espeak_language(language))) for word in words]
    assert " ".join(phonemes) == expected_phonemes


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [("l', eau", "fr", "l'eau"), ("w, domu", "pl", "w domu"), ("kids' den", "en", None)],
)
def test_pause_does_not_separate_clitic(text, language, expected):
    assert join_clitics(text, language) == (expected or text)


def test_tones_distinguish_vietnamese_words():
    assert find_homophones(build_grammar({word: [word] for word in "ban bàn bạn bán bản bãn".split()}, "vi")) == []


@pytest.mark.parametrize(
    ("language", "code", "voice", "sixteen"),
    [("pt", "pt-br", "pt_BR", "dezesseis"), ("pt-PT", "pt", "espeak", "dezasseis")],
)
def test_portuguese_has_one_variety(language, code, voice, sixteen):
    assert (get_espeak_language(language), normalize_words("16", language)) == (code, [sixteen])
    assert all(name.startswith(voice) for name in get_default_voices(language))
