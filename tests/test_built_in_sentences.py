"""Home Assistant's built-in sentences, with hassil as the reference."""

from functools import cache
from itertools import islice

import pytest
import yaml
from hassil import Intents, TextSlotList, recognize_best
from hassil.util import merge_dict
from home_assistant_intents import get_intents, get_languages

from slu.grammar.loading import find_sentence_files, read_grammar
from slu.models.transducer import has_transducer
from slu.runtime.grammar.automaton import ListEntry
from slu.runtime.grammar.command import Command
from slu.runtime.grammar.sampling import SentenceSampler
from slu.runtime.hashing import create_rng
from slu.settings import HOME_ASSISTANT_DATA
from tests.helpers import HOUSEHOLD_YAML, write_file

DEVICES = {
    "Porch Light": "light",
    "Lampa (2)": "light",
    "Vento": "fan",
    "Marquise": "cover",
    "Portal": "lock",
    "Sonos": "media_player",
    "Termo": "climate",
    "Agenda": "todo",
    "Robo": "vacuum",
    "Senso": "sensor",
    "Kontakt": "binary_sensor",
    "Nora": "person",
    "Kino": "scene",
}
AREAS, FLOORS = ["Porch", "Atelier"], ["Mansarda"]
SPEAKER_AREA = "the area of the satellite"


@cache
def load_built_in_grammar(language):
    errors = []
    grammar = read_grammar([HOME_ASSISTANT_DATA], language, errors)
    assert not errors
    return grammar


def fill_home(grammar):
    names = [
        {"in": name.replace("(", r"\(").replace(")", r"\)"), "out": name, "context": {"domain": domain}}
        for name, domain in DEVICES.items()
    ]
    lists = {"name": names, "area": AREAS, "floor": FLOORS}
    return grammar.dynamic.replace_lists({name: lists[name] for name in lists.keys() & grammar.dynamic.list_names})


def recognize_as_home_assistant(text, intents):
    names = [(name, name, {"domain": domain}) for name, domain in DEVICES.items()]
    slot_lists = {
        "name": TextSlotList.from_tuples(names, allow_template=False),
        "area": TextSlotList.from_strings(AREAS),
        "floor": TextSlotList.from_strings(FLOORS),
    }
    result = recognize_best(
        text,
        intents,
        slot_lists,
        intent_context={"area": SPEAKER_AREA},
        best_metadata_key="hass_custom_sentence",
        best_slot_name="name",
    )
    if result is None:
        return None
    slots = [
        (name, entity.value.strip() if entity.is_wildcard else entity.value) for name, entity in result.entities.items()
    ]
    return Command(result.intent.name).with_slots(slot for slot in slots if slot[1] != SPEAKER_AREA)


def find_disagreements(language, sample_count):
    """Return each sampled sentence whose `text` hassil reads otherwise, with both commands."""
    grammar, intents = fill_home(load_built_in_grammar(language)), Intents.from_dict(get_intents(language))
    wildcard_automaton = grammar.fill_wildcards([ListEntry(("zebra", "jazz"), "zebra jazz", "zebra jazz")])
    disagreements = []
    for automaton, count in ((grammar.automaton, sample_count), (wildcard_automaton, sample_count // 4)):
        sampler = SentenceSampler(automaton, create_rng(language))
        for words in islice(sampler.generate_balanced_sentences(), count if automaton.ends else 0):
            (parse,) = automaton.parse(words)
            if (expected := recognize_as_home_assistant(parse.text, intents)) != parse.command:
                disagreements.append((parse.text, str(parse.command), str(expected)))
    return disagreements


def read_merged_grammar(tmp_path, document):
    errors, path = [], write_file(tmp_path / "custom.yaml", yaml.safe_dump(document))
    grammar = read_grammar([*find_sentence_files(HOME_ASSISTANT_DATA), path], "en", errors)
    assert not errors
    return grammar


@pytest.mark.parametrize("language", ["en", "de-CH", "fr", "hu", "pt-BR", "ru"])
def test_text_matches_in_hassil_to_the_same_command(language):
    assert find_disagreements(language, sample_count=40) == []


def test_every_shared_language_compiles_with_all_its_intents():
    languages = list(filter(has_transducer, get_languages()))
    assert {"en", "de-CH", "pt-BR", "uk"} <= set(languages)
    for language in languages:
        grammar = load_built_in_grammar(language)
        assert grammar.all_intents == sorted(get_intents(language)["intents"]), language
        assert [notice.startswith("There are no values") for notice in grammar.notices] == [True], language


def test_regional_language_falls_back_to_its_base_and_a_missing_one_is_an_error():
    errors = []
    assert read_grammar([HOME_ASSISTANT_DATA], "et_EE", errors).all_intents == load_built_in_grammar("et").all_intents
    read_grammar([HOME_ASSISTANT_DATA], "mt", errors)
    (error,) = errors
    assert "no built-in sentences for the language 'mt', only for af, " in error


def test_skip_words_are_fillers():
    (parse,) = load_built_in_grammar("en").parse("I'd like to turn off the lights")
    assert (parse.command.intent, parse.text) == ("HassTurnOff", "turn off the lights")


def test_name_from_a_context_outranks_an_area():
    (parse,) = fill_home(load_built_in_grammar("en")).automaton.parse("turn on the porch light".split())
    assert parse.command == Command("HassTurnOn", (("name", "Porch Light"),))


def test_files_merge_over_the_built_in_sentences_and_outrank_them(tmp_path):
    grammar = read_merged_grammar(
        tmp_path,
        {
            "intents": {"Night": {"data": [{"sentences": ["turn off the lights"]}]}},
            "lists": {"color": {"values": ["teal"]}, "timer_minutes": {"range": {"to": 200}}},
            "expansion_rules": {"turn": "(turn|flick)"},
        },
    )
    expected_commands = {
        "turn off the lights": "Night",
        "flick off the lights": 'HassTurnOff {"domain": "light"}',
        "set the lights to teal": 'HassLightSet {"domain": "light", "color": "teal"}',
        "set the lights to red": 'HassLightSet {"domain": "light", "color": "red"}',
        "set a timer for 150 minutes": 'HassStartTimer {"minutes": 150}',
    }
    assert {text: str(grammar.parse(text)[0].command) for text in expected_commands} == expected_commands
    assert "custom.yaml line 7: 'turn off the lights' has two meanings" in grammar.notices[0]
    assert grammar.notices[0].endswith("it means Night")


def test_built_in_rules_and_lists_resolve_without_the_built_in_sentences(tmp_path):
    text = """
intents: {Paint: {data: [{sentences: ["paint <the> wall {color} {position}", "boost <name>"]}]}}
lists: {name: {values: [Heater]}, position: {values: [twice]}}
"""
    grammar = read_grammar([write_file(tmp_path / "s.yaml", text)], "en", [])
    texts = ("paint our wall red twice", "paint our wall red 5", "boost the heater", "turn off the lights")
    assert [len(grammar.parse(text)) for text in texts] == [1, 0, 1, 0]
    assert "no longer has the rule <name>" in grammar.notices[0]


@pytest.mark.parametrize("text", ["turn off the lights", "turn the light on", "make the lights red"])
def test_household_example_acts_on_the_speakers_area(text):
    document, household = get_intents("en"), yaml.safe_load(HOUSEHOLD_YAML.read_text())
    for intent in household["intents"].values():
        for block in intent["data"]:
            block["metadata"] = {"custom": True}
    merge_dict(document, household)
    result = recognize_best(
        text,
        Intents.from_dict(document),
        {"floor": TextSlotList.from_strings([])},
        intent_context={"area": "study"},
        best_metadata_key="custom",
    )
    assert (result.intent_metadata, result.entities["area"].value) == ({"custom": True}, "study")
