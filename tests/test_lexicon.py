"""The `lexicon` setting, and the word `home-assistant` in `data`."""

from pathlib import Path

import pytest
from pydantic import ValidationError

from slu.data.sources import DataSources, read_sources
from slu.grammar.orthography import build_orthography, find_unspellable_words
from slu.grammar.pronunciation import phonemize_word
from slu.grammar.spoken_forms import get_written_spellings
from slu.reporting.check import list_grammar_notes
from slu.runtime.errors import UserError
from slu.runtime.grammar.normalization import normalize_words
from slu.settings import HOME_ASSISTANT_DATA, BuildSettings, TrainFilmSettings
from slu.training.objectives import CtcObjective
from slu.training.preparation import read_inputs
from slu.tts.language import prepare_sentences, print_notices
from slu.tts.prompts import build_command_prompts
from slu.tts.voices import load_voices
from tests.helpers import write_file
from tests.test_transducer_search import recognize_text

SENTENCES = """
intents:
  On: {data: [{sentences: ["turn on the {name}", "start the (TV|telly)"]}]}
  Weather: {data: [{sentences: [show me the weather]}]}
lists:
  name: {values: [fan, desk lamp, Xiaomi, Philips Hue, PS5]}
"""
LEXICON = "xiaomi: [shao mee, show me]\nPHILIPS hue: fill ups\nPS5: [PlayStation 5]\nTV: telly\nAqara: [ah car ah]"


@pytest.fixture
def read_with_lexicon(tmp_path):
    def read(lexicon, sentences=SENTENCES):
        sources = read_sources([write_file(tmp_path / "s.yaml", sentences)], tmp_path, True)
        return sources.apply_lexicon(write_file(tmp_path / "l.yaml", lexicon))

    return read


@pytest.mark.parametrize(
    ("transcript", "name"),
    [
        ("Xiaomi", "Xiaomi"),
        ("Shao Mee", "Xiaomi"),
        ("show me", "Xiaomi"),
        ("fill-ups", "Philips Hue"),
        ("PlayStation 5", "PS5"),
        ("play station five", "PS5"),
    ],
)
def test_transducer_answers_with_written_form(read_with_lexicon, transcript, name):
    hypothesis, comparison = recognize_text(f"Turn on the {transcript}.", read_with_lexicon(LEXICON).grammar)
    assert (hypothesis.parse.text, hypothesis.parse.command.slots) == (f"turn on the {name}", (("name", name),))
    assert not comparison.is_contradicted


def test_entry_outside_sentences_is_kept_for_contexts(read_with_lexicon):
    grammar = read_with_lexicon(LEXICON).grammar
    assert ["aqara", "ah car ah"] in build_orthography(grammar).equivalents
    assert [notice for notice in grammar.notices if "no sentence has 'Aqara'." in notice]


def test_run_shows_notices_and_pronunciations(read_with_lexicon, capsys):
    sources = read_with_lexicon(LEXICON)
    print_notices(sources)
    assert "notice: l.yaml: no sentence has 'Aqara'" in capsys.readouterr().err
    *notices, pronunciations = list_grammar_notes(sources.grammar)
    assert (notices, "xiaomi: shao mee /ʃaʊ miː/" in pronunciations) == (sources.grammar.notices, True)


def test_training_uses_spoken_forms(tmp_path):
    paths = {"data": write_file(tmp_path / "s.yaml", SENTENCES), "lexicon": write_file(tmp_path / "l.yaml", LEXICON)}
    grammar = read_inputs(TrainFilmSettings(**paths, cache_dir=tmp_path)).task.grammar
    objective = CtcObjective(grammar, [])
    phonemes = [objective.outputs[index] for index in objective.pronunciations["xiaomi"]]
    assert phonemes == [*phonemize_word("shao", "en-us"), *phonemize_word("mee", "en-us")]
    assert get_written_spellings(grammar)["xiaomi"] == "xiaomi"

    prompts = [prompt for prompt in build_command_prompts(grammar, load_voices([]), 60) if prompt.command]
    spoken_texts = " ".join(prompt.text for prompt in prompts if ("name", "Xiaomi") in prompt.command.slots)
    assert ("shao mee" in spoken_texts, "show me" in spoken_texts, "Xiaomi" in spoken_texts) == (True, True, False)
    assert any("fill ups" in prompt.text for prompt in prompts)
    for prompt in prompts:
        assert grammar.automaton.parse(normalize_words(prompt.spoken_text, "en"))[0].command == prompt.command


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        ("- Xiaomi", "line 1: a lexicon must be a mapping"),
        ("Hue: hew\nXiaomi:", "line 2: 'Xiaomi' has no spoken form"),
        ("Xiaomi: {a: b}", "line 1: a spoken form of 'Xiaomi' must be text"),
        ("Xiaomi:\n  - shao mee\n  - true", "line 3: true is a YAML boolean"),
        ("Xiaomi: ['?!']", "line 1: .* has no words"),
        ("Xiaomi: (shao|zhow) mee", "line 1: .* not a template"),
        ("Xiaomi: shao mee\nXIAOMI: zhow mee", "line 2: 'XIAOMI' is listed twice"),
        ("Xiaomi: shao mee\nAqara: Shao Mee", "line 2: 'Shao Mee' already stands for 'Xiaomi'"),
        ("Xiaomi: fan", "line 1: .* already use for 'fan'"),
        ("Aqara: desk lamp", "line 1: .* already use for 'desk lamp'"),
        ("Xiaomi: weather", "line 1: .* already use for Weather"),
        ("Xiaomi: 'off'", "line 1: .* opposites"),
        ("Xiaomi: ninety", "line 1: .* is a number"),
        ("Xiaomi: please", "line 1: .* filler"),
        ("Xiaomi: [shao", "not valid YAML"),
    ],
)
def test_invalid_lexicon_is_refused_with_line(read_with_lexicon, lexicon, message):
    with pytest.raises(UserError, match=message):
        read_with_lexicon(lexicon)


def test_lexicon_makes_other_script_usable(read_with_lexicon):
    sentences = "on: [turn on 小米]"
    assert find_unspellable_words(read_with_lexicon("", sentences).grammar)
    sources = prepare_sentences(read_with_lexicon("小米: shao mee", sentences), uses_transducer=False)
    assert find_unspellable_words(sources.grammar) == []


@pytest.mark.parametrize("uses_transducer", [False, True])
def test_homophone_from_lexicon_is_refused(read_with_lexicon, uses_transducer):
    with pytest.raises(UserError, match="sounds the same"):
        prepare_sentences(read_with_lexicon("Xiaomi: phan"), uses_transducer)


def test_lexicon_needs_sentences():
    with pytest.raises(UserError, match="has only recordings"):
        DataSources("clips.csv", None, []).apply_lexicon(Path("l.yaml"))


def test_word_home_assistant_is_not_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_file(tmp_path / "s.yaml", SENTENCES)
    assert BuildSettings(data="home-assistant").data == (HOME_ASSISTANT_DATA,)
    settings = BuildSettings(data="s.yaml, home-assistant")
    assert settings.data == (path, HOME_ASSISTANT_DATA)

    (tmp_path / "home-assistant").mkdir()
    assert BuildSettings(**settings.model_dump()).data == settings.data
    assert BuildSettings(data="./home-assistant").data == (tmp_path / "home-assistant",)
    with pytest.raises(ValidationError, match="could be Home Assistant's built-in sentences"):
        BuildSettings(data="home-assistant")
