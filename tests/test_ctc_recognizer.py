"""The CTC recognizer on constructed network outputs, in which each letter is a phoneme."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slu.grammar.loading import build_grammar
from slu.runtime.confidence import Calibration, compute_score
from slu.runtime.decoding import nbest
from slu.runtime.decoding.alignment import WordLosses
from slu.runtime.decoding.config import BeamConfig, RejectionConfig, SearchConfig
from slu.runtime.decoding.parse_state import ParseState
from slu.runtime.decoding.rejection import compute_rejection_log_odds
from slu.runtime.prediction import build_prediction
from slu.runtime.recognizers.config import CtcConfig
from slu.runtime.recognizers.ctc import CtcRecognizer, Lexicon
from slu.runtime.result import RecognitionResult
from tests.helpers import build_model

LETTERS = "-abcdefghijklmnopqrstuvwxyz"
SENTENCES = {
    "on": ["turn on the fan"],
    "off": ["turn off the fan"],
    "plane": ["book a plane"],
    "plain": ["book a plain"],
    "out_of_scope": ["turn on the fun"],
}


def recognize_text(text, sentences=SENTENCES, **search_settings):
    """`plain` is pronounced as `plane`."""
    grammar, config = build_grammar(sentences, "en"), CtcConfig(search=SearchConfig(**search_settings))
    pronunciations = {word: list(map(LETTERS.index, word.replace("plain", "plane"))) for word in grammar.spellings}
    lexicon = Lexicon(LETTERS, pronunciations, next(iter(sentences.values()))[0].split())
    model = build_model(grammar.intents, config, {"model.onnx": b"", **lexicon.to_files(grammar.automaton)})
    frames = [LETTERS.index(char) for char in f"-{'-'.join(text.replace(' ', '-'))}-"]
    outputs = {"logits": 15 * np.eye(len(LETTERS))[frames], "features": np.zeros(0)}
    return CtcRecognizer(model, config, lambda graph: lambda waveform: outputs).recognize(np.zeros(0))


@pytest.mark.parametrize(
    ("spoken_text", "intent", "text", "detail"),
    [
        ("turn on the fan", "on", "turn on the fan", None),
        ("could you turn off fan please", "off", "turn off the fan", None),
        ("dont turn on the fan", None, None, "other words were heard"),
        ("turn on the fan no", None, None, "other words were heard"),
        ("turn on the oven", None, None, "other words were heard"),
        ("turn on the", None, None, "other words were heard"),
        ("turn on the fun", None, None, "other words were heard"),
        ("book a plane", None, None, "two close readings"),
        ("-----", None, None, "only noise was heard"),
    ],
)
def test_recognizer_accepts_only_complete_commands(spoken_text, intent, text, detail):
    result = recognize_text(spoken_text)
    prediction = build_prediction(result, Calibration("softmax"), 0.7)
    assert (prediction.intent, prediction.text) == (intent, text)
    assert (prediction.detail and prediction.detail.partition(":")[0]) == detail
    assert (prediction.reason == "no_speech") == (spoken_text == "-----")
    assert build_prediction(result, Calibration("softmax"), 0).intent in SENTENCES.keys() - {"out_of_scope"}


def test_second_pass_recovers_from_wrong_first_phoneme():
    sentences = {"first": ["abc efghijkl mnopqrstuv"], "second": ["wbc efghijkl mnopqrstuv zed"]}
    text, first_pass = "abc efghijkl mnopqrstuv zed", BeamConfig(2, 5.0)
    assert recognize_text(text, sentences, first_pass=first_pass, poor_fit_loss=np.inf).best_command.intent == "first"
    assert recognize_text(text, sentences, first_pass=first_pass).best_command.intent == "second"


@pytest.mark.parametrize(
    ("text", "expected_state"),
    [("turn on", ParseState.PARTIAL), ("turn on the fan", ParseState.EXTENDABLE), ("xyzzy", ParseState.OUT_OF_GRAMMAR)],
)
def test_first_pass_also_gives_parse_state(monkeypatch, text, expected_state):
    beam_sizes, search_prefixes = [], nbest.search_prefixes
    monkeypatch.setattr(nbest, "search_prefixes", lambda *args: beam_sizes.append(args[2]) or search_prefixes(*args))
    assert recognize_text(text).parse_states.if_rejected is expected_state
    assert beam_sizes.count(SearchConfig().first_pass) == 1


@given(st.integers(1, 12), st.integers(0, 999), st.floats(0, 1))
def test_rejection_odds_rise_with_losses_and_penalties(word_count, seed, reliability):
    rng = np.random.default_rng(seed)
    signals, lengths = rng.exponential(2, (3, word_count + 1)), rng.integers(1, 9, word_count)
    lower, higher = (
        compute_rejection_log_odds(WordLosses(total, insertion), penalties, reliability, lengths, RejectionConfig())
        for total, insertion, penalties in (signals, signals + rng.exponential(1, signals.shape))
    )
    assert lower < higher


def test_rejection_odds_are_higher_when_both_models_penalize_same_word():
    losses = WordLosses(np.array([3.0, 0, 0]), np.zeros(3))
    same_word, different_words = (
        compute_rejection_log_odds(losses, np.array(penalties), 1, [4, 4], RejectionConfig())
        for penalties in ([3.0, 0, 0], [0, 3.0, 0])
    )
    assert different_words < -1 < 1 < same_word


@pytest.mark.parametrize("calibration", [Calibration("temperature", temperature=0.2), Calibration("selection")])
def test_no_score_overrides_rejection_odds(calibration):
    result = RecognitionResult(["go"], np.array([0, -9.0, -9.0]), rejection_log_odds=2.0, selection=9.0)
    assert compute_score(result, calibration) == pytest.approx(-2)
