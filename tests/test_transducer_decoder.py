"""Minimal pairs and wildcards, from a constructed lattice to the prediction."""

import re

import pytest

from slu.grammar.loading import read_grammar
from slu.grammar.orthography import build_orthography
from slu.runtime.confidence import Calibration
from slu.runtime.prediction import build_prediction
from slu.runtime.recognizers.config import TransducerConfig
from slu.runtime.recognizers.transducer_decoder import TransducerDecoder
from tests.helpers import write_file
from tests.scripted_lattice import build_text_lattice

SENTENCES = """
language: en
intents:
  Timer: {data: [{sentences: ["set a timer for {1..60:minutes} minutes"]}]}
  Start: {data: [{sentences: ["start the music"]}]}
  Stop: {data: [{sentences: ["stop the music"]}]}
  Off: {data: [{sentences: ["turn off the lights"]}]}
  News: {data: [{sentences: ["play the news"]}]}
  Play: {data: [{sentences: ["play {query}", "play {query} in the {room}"]}]}
  Add: {data: [{sentences: ["add {item} to the shopping list"]}]}
  Later: {data: [{sentences: ["{command} in {1..60:minutes} minutes"]}]}
  Vague: {data: [{sentences: ["what is {query}", "{query} again"]}]}
lists:
  room: {values: [kitchen]}
  query: {wildcard: true}
  item: {wildcard: true}
  command: {wildcard: true}
"""


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    errors, config = [], TransducerConfig()
    grammar = read_grammar([write_file(tmp_path_factory.mktemp("grammar") / "en.yaml", SENTENCES)], "en", errors)
    assert not errors
    orthography = build_orthography(grammar)

    def predict_text(text, rivals=None, follows_wake_word=False):
        lattice = build_text_lattice(re.findall(r" ?\w+|.", text), 14.0, rivals)
        decoder = TransducerDecoder(grammar.dynamic, orthography, lattice.transducer.token_trie, config)
        result = decoder.decode(lattice, follows_wake_word)
        return build_prediction(result, Calibration("softmax", config.min_threshold), config.min_threshold)

    return predict_text


@pytest.mark.parametrize(
    ("text", "item", "rival", "close_intent"),
    [
        ("Set a timer for 18 minutes.", " 18", " 80", None),  # The grammar lacks the rival.
        ("Set a timer for fifteen minutes.", " fifteen", " fifty", None),
        ("Set a timer for 18 minutes.", " 18", " 42", "Timer"),
        ("Start the music.", "Start", "Stop", None),
        ("Stop the music.", "Stop", "Start", "Stop"),
    ],
)
def test_costly_minimal_pair_needs_wider_margin(predict, text, item, rival, close_intent):
    assert predict(text, {item: (rival, 5.0)}).intent == close_intent
    assert not predict(text, {item: (rival, 8.0)}).abstained


@pytest.mark.parametrize(
    ("text", "intent", "slots"),
    [
        ("Add oat milk to the shopping list.", "Add", {"item": "oat milk"}),
        ("Could you add 2.5 kilos of flour to shopping list?", "Add", {"item": "2.5 kilos of flour"}),
        ("Play the Beatles, please.", "Play", {"query": "the Beatles"}),
        ("Play Up and Away.", "Play", {"query": "Up and Away"}),
        ("Play jazz in the kitchen.", "Play", {"query": "jazz", "room": "kitchen"}),
        ("Play the news.", "News", {}),
        ("Play the news, please.", "News", {}),
        ("Play the news of the world.", "Play", {"query": "the news of the world"}),
        ("Turn off the lights in 5 minutes.", "Later", {"command": "Turn off the lights", "minutes": 5}),
    ],
)
def test_wildcard_holds_words_that_no_stricter_template_matches(predict, text, intent, slots):
    prediction = predict(text)
    assert (prediction.intent, prediction.slots, prediction.transcript) == (intent, slots, text)


@pytest.mark.parametrize(
    "text",
    [
        "Don't play jazz.",
        "Did you add milk to the shopping list?",
        "Add milk, not eggs, to the shopping list.",
        "Play jazz, no, wait.",
        "Play jazz, never mind.",
        "Don't turn off the lights in 5 minutes.",
        "Play jazz and turn off the lights.",
        "Play jazz and play rock.",
        "Add milk to the shopping list and add eggs to the shopping list.",
        "Play.",
        "Play the",
        "Play all on the.",
        "I will be back in 5 minutes.",
        "What is going on?",
        "He is late again.",
    ],
)
def test_wildcard_rejects_negation_second_command_and_conversation(predict, text):
    prediction = predict(text)
    assert (prediction.abstained, prediction.transcript) == (True, text)


def test_wake_word_admits_carrier_of_function_words(predict):
    assert predict("What is a quasar?", follows_wake_word=True).slots == {"query": "a quasar"}


def test_short_carrier_must_be_in_transcript(predict):
    assert predict("Pull the cord.", {"Pull": ("Play", 0.5)}, follows_wake_word=True).abstained
