"""`slu wyoming` with the transducer: a home's names and sentence triggers, and `--fallback transcript`."""

import asyncio

import numpy as np
import pytest

from slu.data.clips import ClipKind, Split
from slu.runtime.context import Context, ContextError
from slu.runtime.grammar.triggers import TRIGGER_INTENT, TRIGGERS_KEY
from slu.runtime.types import SAMPLE_RATE
from slu.serving.handle import ModelHandle
from slu.serving.home_assistant.home import Home, Name
from slu.serving.home_assistant.lists import build_lists
from slu.serving.home_assistant.watcher import HomeWatcher
from slu.serving.predictor import Predictor
from slu.serving.wyoming_arguments import TOKEN_VARIABLE
from slu.tts.synthesis import TtsPrompt, synthesize_prompts
from slu.tts.voices import load_voices
from tests.live import SPEECH_RMS, build_stream, encode_pcm
from tests.mock_home_assistant import TOKEN, MockHomeAssistant
from tests.test_home_assistant import wait_until
from tests.wyoming_client import request_transcript, start_service, transcribe_samples

pytestmark = pytest.mark.xdist_group("transducer")

SENTENCES = """
language: en
intents:
  HassTurnOn:
    data:
      - sentences: ["turn on [the] {name}"]
        requires_context: {domain: light}
  Unlock:
    data:
      - sentences: ["unlock the front door"]
lists:
  name:
    values: [{in: desk lamp, out: Desk Lamp, context: {domain: light}}]
"""
QUESTION = "what is the capital of france"
SPOKEN_TEXTS = [
    QUESTION,
    "turn on the reading light left",
    "turn on the desk lamp",
    "it's party time",
    "remind me to call the doctor",
    "unlock the",
    "unlock the front door",
    "unlock the front drawer",
    "unlock the front door for my brother",
]


@pytest.fixture(scope="module")
def model(build_transducer_model):
    return build_transducer_model(SENTENCES)


@pytest.fixture(scope="module")
def predictor(model):
    return Predictor(model)


@pytest.fixture(scope="module")
def speech(cache_directory):
    """The audio of each of `SPOKEN_TEXTS`, from one run of the synthesizer."""
    voice = load_voices([]).espeak
    prompts = [TtsPrompt(text, text, voice, "en-us+m3", ClipKind.COMMAND, Split.TEST) for text in SPOKEN_TEXTS]
    clips = [clip.read() for clip in synthesize_prompts(prompts, cache_directory, "Synthesizing")]
    return {
        text: build_stream(0.2, clip * SPEECH_RMS / clip.std(), 0.1)
        for text, clip in zip(SPOKEN_TEXTS, clips, strict=True)
    }


def parse_text(grammar, text):
    return [(parse.command.intent, parse.text) for parse in grammar.automaton.parse(text.split())]


def test_names_are_literal_and_keep_their_domain(model):
    texts = ["Lamp (Left)", "Fan [Attic]", "up|down; <x> {y} a\\b"]
    names = [*(Name(text, text, {"domain": "light"}) for text in texts), Name("Oven", "Oven", {"domain": "sensor"})]
    grammar = model.get_grammar().replace_lists(build_lists(Home({"name": names}, []), "en")[0])
    assert [entry.text for entry in grammar.lists["name"].entries] == [*texts, "Oven"]
    assert parse_text(grammar, "turn on lamp left") == [("HassTurnOn", "turn on Lamp (Left)")]
    assert parse_text(grammar, "turn on oven") == []


def test_triggers_are_added_after_own_sentences(model):
    triggers = ["[it's] party (time|mode 2)", "unlock the front door", "tell {person} that {message}"]
    grammar = model.get_grammar().replace_lists({TRIGGERS_KEY: triggers})
    assert parse_text(grammar, "party mode two") == [(TRIGGER_INTENT, "party mode 2")]
    assert parse_text(grammar, "unlock the front door") == [("Unlock", "unlock the front door")]
    assert parse_text(grammar, "turn on desk lamp") == [("HassTurnOn", "turn on desk lamp")]
    assert parse_text(grammar, "tell that") == parse_text(model.get_grammar(), "party time") == []
    assert (grammar.has_wildcards, model.get_grammar().has_wildcards) == (True, False)


@pytest.mark.parametrize("triggers", ["party time", [1], ["(party"], ["{anything}"]])
def test_invalid_triggers_are_refused(model, triggers):
    with pytest.raises(ContextError, match="sentence triggers"):
        model.get_grammar().replace_lists({TRIGGERS_KEY: triggers})


def test_service_follows_rename_and_triggers(model, speech, monkeypatch, tmp_path):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    server, handle = MockHomeAssistant(), ModelHandle(model)
    server.set_entity("light.desk", "Desk Lamp")
    server.triggers = ["[it's] party time", "remind me to {task}"]
    server.start()
    watcher = HomeWatcher(server.url, [handle])
    thread = watcher.start()
    wait_until(lambda: handle.predictor.context.lists)
    first_predictor = handle.predictor
    server.set_entity("light.desk", "Reading Light (Left)")
    server.fire_event("entity_registry_updated")
    wait_until(lambda: handle.predictor is not first_predictor)
    watcher.stop()
    server.close()
    thread.join()
    expected = {
        "turn on the reading light left": "turn on the Reading Light (Left)",
        "turn on the desk lamp": "",
        "it's party time": "it's party time",
        "remind me to call the doctor": "remind me to call the doctor",
    }

    async def request_transcripts():
        async with start_service([handle]) as uri:
            return {text: await request_transcript(uri, encode_pcm(speech[text])) for text in expected}

    assert asyncio.run(request_transcripts()) == expected


@pytest.mark.parametrize("end_early", [False, True])
def test_fallback_returns_speech_outside_grammar(predictor, speech, end_early):
    samples = build_stream(speech[QUESTION], 2 * end_early)
    answer = transcribe_samples(predictor, samples, use_fallback=True, end_early=end_early)
    assert (answer.text.lower().rstrip("?."), answer.prediction.abstained) == (QUESTION, True)


def test_fallback_is_off_by_default(predictor, speech):
    assert transcribe_samples(predictor, speech[QUESTION]).text == ""


@pytest.mark.parametrize(
    ("text", "context", "threshold"),
    [
        ("unlock the front door", Context(), 1.0),
        ("unlock the front door", Context(frozenset({"HassTurnOn"})), None),
        ("unlock the front door", Context(thresholds={"Unlock": 1.0}), None),
        ("unlock the front door for my brother", Context(frozenset({"HassTurnOn"})), None),
        ("unlock the front drawer", Context(), 1.0),
        ("unlock the", Context(), None),
    ],
)
def test_fallback_withholds_command(predictor, speech, text, context, threshold):
    samples = speech[text]
    answer = transcribe_samples(predictor.with_context(context), samples, use_fallback=True, threshold=threshold)
    assert (answer.text, bool(answer.prediction.transcript)) == ("", True)


def test_fallback_withholds_noise(predictor):
    noise = np.random.default_rng(0).normal(0, 0.05, SAMPLE_RATE)
    assert transcribe_samples(predictor, noise, use_fallback=True).text == ""
