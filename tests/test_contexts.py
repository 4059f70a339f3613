"""Contexts and wake words with the real transducer, on synthetic speech."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slu.cli import main
from slu.runtime.artifact.files import StoredModel
from slu.runtime.context import Context, ContextError, parse_context
from slu.runtime.decoding.spelling import Orthography
from slu.runtime.decoding.wake_word import WakeWordMatcher
from slu.runtime.errors import UserError
from slu.runtime.types import SAMPLE_RATE
from slu.serving.context_file import ContextFile
from slu.serving.handle import ModelHandle
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor
from tests.helpers import FORMAT_2, encode_audio, write_file
from tests.live import LIGHTS_ON_TEXT, build_stream, synthesize_texts
from tests.transducer_store import write_model_directory

pytestmark = pytest.mark.xdist_group("transducer")

SENTENCES = """
language: en
intents:
  On: {data: [{sentences: ["turn on the {area} lights"]}]}
  Off: {data: [{sentences: ["turn off the {area} lights"]}]}
  Add: {data: [{sentences: ["add {item} to my shopping list"]}]}
lists:
  area: {values: [kitchen, bedroom]}
  item: {wildcard: true}
"""
NEW_AREA_CONTEXT = {"lists": {"area": ["Garden Room"]}}
NEW_AREA_TEXT = "turn on the garden room lights"
WAKE_WORD_TEXTS = [LIGHTS_ON_TEXT, f"hey computer, {LIGHTS_ON_TEXT}", f"hey computer, don't {LIGHTS_ON_TEXT}"]


@pytest.fixture(scope="module")
def model(build_transducer_model):
    return build_transducer_model(SENTENCES)


@pytest.fixture(scope="module")
def predictor(model):
    return Predictor(model)


@pytest.fixture(scope="module")
def speak(transducer_cache):
    texts = [*WAKE_WORD_TEXTS, "hey computer", NEW_AREA_TEXT, "add orange juice to my shopping list"]
    return synthesize_texts(transducer_cache, texts).__getitem__


@pytest.fixture
def predict(predictor, speak):
    def predict_text(text, context=None, predictor=predictor):
        return predictor.predict(build_stream(0.3, speak(text), 0.3), sample_rate=SAMPLE_RATE, context=context)

    return predict_text


def test_inactive_intent_abstains_instead_of_matching_neighbor(predict):
    prediction = predict(LIGHTS_ON_TEXT, {"intents": ["Off"]})
    assert (prediction.intent, prediction.best_guess, prediction.reason) == (None, "On", "inactive_intent")
    assert predict(LIGHTS_ON_TEXT, '{"intents": ["On"]}').intent == "On"


def test_threshold_applies_to_its_own_intent(predict):
    assert predict(LIGHTS_ON_TEXT, {"thresholds": {"Off": 1}}).intent == "On"
    prediction = predict(LIGHTS_ON_TEXT, {"thresholds": {"On": 1}})
    assert prediction.abstained
    assert "threshold of 1" in prediction.detail


def test_concurrent_requests_keep_their_own_lists(predict):
    cases = [
        (NEW_AREA_TEXT, NEW_AREA_CONTEXT),
        (NEW_AREA_TEXT, None),
        (LIGHTS_ON_TEXT, NEW_AREA_CONTEXT),
        (LIGHTS_ON_TEXT, None),
    ]
    with ThreadPoolExecutor(len(cases)) as executor:
        slots = [prediction.slots for prediction in executor.map(lambda case: predict(*case), cases)]
    assert slots == [{"area": "Garden Room"}, None, None, {"area": "kitchen"}]


def test_empty_list_matches_nothing_and_leaves_wildcards(predict):
    context = {"lists": {"area": []}}
    prediction = predict(LIGHTS_ON_TEXT, context)
    assert prediction.abstained
    assert "kitchen" in prediction.transcript
    assert predict("add orange juice to my shopping list", context).slots == {"item": "orange juice"}


def test_listener_applies_context_from_next_utterance(predictor, speak):
    listener, stream = Listener(predictor), build_stream(0.5, speak(NEW_AREA_TEXT), 3)
    listener.set_context(NEW_AREA_CONTEXT)
    with pytest.raises(ContextError):
        listener.set_context({"intents": ["Absent"]})
    assert [segment.prediction.slots for segment in listener.feed(stream)] == [{"area": "Garden Room"}]
    listener.set_context(None)
    assert [segment.prediction.slots for segment in listener.feed(stream)] == [None]


@pytest.mark.parametrize(
    ("context", "expected_message"),
    [
        ("{", "not valid JSON"),
        ("[]", "JSON object"),
        ('{"intents": [], "intents": []}', "'intents' appears twice"),
        ({"intent": ["On"]}, "'intent' is not a key of a context; did you mean 'intents'"),
        ({"intents": "On"}, "context.intents"),
        ({"intents": ["Of"]}, "context.intents: 'Of'"),
        ({"thresholds": {"On": 97}}, "context.thresholds.On"),
        ({"thresholds": {"On": float("nan")}}, "context.thresholds.On"),
        ({"thresholds": {"Unlock": 0.9}}, "context.thresholds: 'Unlock'"),
        ({"lists": ["area"]}, "context.lists"),
        ({"lists": {"areas": ["x"]}}, "context.lists: 'areas'"),
        ({"lists": {"area": [{"in": "(x"}]}}, "context.lists.area"),
    ],
)
def test_invalid_context_names_its_key(predictor, context, expected_message):
    with pytest.raises(ContextError, match=expected_message):
        predictor.predict(b"", context=context)


def test_request_cannot_widen_context_of_service():
    service = parse_context({"intents": ["A", "B"], "thresholds": {"A": 0.9}})
    request = parse_context({"intents": ["A", "C"], "thresholds": {"A": 0.1, "B": 0.8}})
    assert service.narrow(request) == Context(frozenset("A"), {}, {"A": 0.9, "B": 0.8})


def test_compact_model_takes_intents_but_not_lists_or_wake_word():
    predictor = Predictor(StoredModel.read(FORMAT_2 / "sentences"))
    audio = (FORMAT_2 / "clips" / "turn-on-the-kitchen-lights.flac").read_bytes()
    assert predictor.predict(audio, 0, context={"intents": []}).reason == "inactive_intent"
    with pytest.raises(UserError, match=r"context\.lists needs a model with the transducer"):
        predictor.with_context(NEW_AREA_CONTEXT)
    with pytest.raises(UserError, match="wake word needs"):
        predictor.with_wake_word("computer")


def wait_until(condition, timeout=10):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_context_file_is_reread_and_invalid_edit_keeps_last_context(model, tmp_path, capsys):
    handle, path = ModelHandle(model), write_file(tmp_path / "context.json", '\ufeff{"intents": ["On"]}')
    ContextFile(path, [handle]).start_polling()
    assert handle.predictor.context.intents == {"On"}
    write_file(path, '{"intents": ["Absent"]}')
    wait_until(lambda: "keeping the previous context" in capsys.readouterr().err)
    assert handle.predictor.context.intents == {"On"}
    write_file(path, '{"intents": ["Off"]}')
    wait_until(lambda: handle.predictor.context.intents == {"Off"})
    handle.set_model(model)
    assert handle.predictor.context.intents == {"Off"}


def test_listen_requires_wake_word_and_applies_context(model, speak, tmp_path, capsys):
    directory, context = write_model_directory(model, tmp_path / "model"), tmp_path / "context.json"
    context.write_text(json.dumps(NEW_AREA_CONTEXT))
    wake_word, command = speak("hey computer"), speak(NEW_AREA_TEXT)
    recording = write_file(tmp_path / "a.wav", encode_audio(build_stream(1, command, 3, wake_word, 1, command, 1)))
    options = ["--wake-word", "hey computer", "--context", str(context), "--all"]
    assert main(["listen", str(directory), str(recording), *options]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [(row["reason"], row["text"]) for row in rows] == [
        ("no_wake_word", None),
        (None, "turn on the Garden Room lights"),
    ]


def test_optional_wake_word_hides_no_negation(predict, predictor):
    predictor = predictor.with_wake_word("hey computer", is_required=False)
    assert [predict(text, predictor=predictor).intent for text in WAKE_WORD_TEXTS] == ["On", "On", None]


@pytest.mark.parametrize(
    ("transcript", "expected_rest"),
    [
        ("Hey Jarvis, lights on.", ", lights on."),
        ("Um, hey Jervis don't stop", " don't stop"),
        ("Jarvis lights on", " lights on"),
        ("That was fun. Hey, Jar Vis, stop.", ", stop."),
        ("Never say hey Jarvis, stop.", None),
        ("Hey Travis, stop.", None),
        ("", None),
    ],
)
def test_wake_word_matches_close_spelling_at_start_of_sentence(transcript, expected_rest):
    end = WakeWordMatcher("hey jarvis", Orthography([], ["hey", "um"], ["dont", "no"]), 0.8).find_end(transcript)
    assert (end and transcript[end:]) == expected_rest
