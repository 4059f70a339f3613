"""Segmentation and endpointing of commands in a stream."""

from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

from slu.evaluation.false_alarms import measure_false_alarms
from slu.runtime.audio.vad import FRAME_SECONDS
from slu.runtime.streaming.config import MAX_UTTERANCE_FRAMES, EndpointingConfig
from slu.runtime.streaming.segmentation import NO_SPEECH, Utterance
from slu.runtime.types import SAMPLE_RATE
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor, StoredModel
from tests.helpers import FORMAT_1, encode_audio, write_file
from tests.live import LIGHTS_ON_TEXT, TIMER_TEXT, build_stream, synthesize_speech

LONG_NON_COMMAND_TEXT = (
    "the weather has been quite mild for the time of year and we expect more of the same well into next week"
)
CHUNK_SAMPLES = 160  # 10 ms


@pytest.fixture(scope="module")
def predictor(ctc_model_directory):
    return Predictor(StoredModel.read(ctc_model_directory))


@pytest.fixture(scope="module")
def synthesize(cache_directory):
    return partial(synthesize_speech, cache_directory)


def list_accepted_segments(predictor, samples):
    return [segment for segment in Listener(predictor).listen([samples]) if segment.prediction.intent]


def measure_latency(predictor, speech):
    """Return the stream time in seconds from the end of `speech` to its acceptance, or None if it is rejected."""
    leading_seconds = 1
    listener, samples = Listener(predictor), build_stream(leading_seconds, speech, 4)
    for end in range(CHUNK_SAMPLES, len(samples), CHUNK_SAMPLES):
        if any(segment.prediction.intent for segment in listener.feed(samples[end - CHUNK_SAMPLES : end])):
            return (end - len(speech)) / SAMPLE_RATE - leading_seconds
    return None


def test_segments_have_start_and_end_times(predictor, synthesize):
    command = synthesize(LIGHTS_ON_TEXT)
    first, second = Listener(predictor).listen([build_stream(2, command, 3, synthesize(TIMER_TEXT))])
    duration = len(command) / SAMPLE_RATE
    assert (first.prediction.text, second.prediction.slots) == (LIGHTS_ON_TEXT, {"minutes": 5})
    assert [first.start, first.end, second.start] == pytest.approx([2, 2 + duration, 5 + duration], abs=0.25)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 200_000), max_size=60), st.sampled_from([16_000, 44_100]))
def test_segments_are_invariant_to_chunk_boundaries(predictor, synthesize, boundaries, sample_rate):
    stream = build_stream(0.5, synthesize(LIGHTS_ON_TEXT), 1, synthesize("are the lights on?"), 0.5)
    samples = resample_poly(stream, sample_rate, SAMPLE_RATE)
    expected = list(Listener(predictor, sample_rate).listen([samples]))
    assert [segment.prediction.text for segment in expected] == [LIGHTS_ON_TEXT, None]
    assert list(Listener(predictor, sample_rate).listen(np.split(samples, sorted(boundaries)))) == expected


@pytest.mark.parametrize("gain", [0.35, 0.18])
@pytest.mark.parametrize(
    ("lead_in", "correction"), [("whatever you do I really do not want you to", None), (None, "no wait cancel that")]
)
def test_quieter_lead_in_or_correction_is_decoded_with_command(
    predictor, synthesize, monkeypatch, lead_in, correction, gain
):
    """A compact model is trained to ignore faint talkers, so only the transducer's tests can expect an abstention."""
    monkeypatch.setattr(predictor.recognizer, "recognize", recognize := Mock(wraps=predictor.recognizer.recognize))
    parts = [gain * synthesize(text) if text else 0 for text in (lead_in, correction)]
    samples = build_stream(1, parts[0], synthesize(LIGHTS_ON_TEXT), parts[1], 4)
    assert len(list(Listener(predictor).listen([samples]))) == 1
    speech = samples[SAMPLE_RATE : -4 * SAMPLE_RATE]
    assert any(speech.tobytes() in call.args[0].tobytes() for call in recognize.call_args_list)


def test_complete_sentence_has_lower_latency_than_extendable_sentence(predictor, synthesize):
    assert measure_latency(predictor, synthesize(LIGHTS_ON_TEXT)) < 0.45
    assert 0.9 < measure_latency(predictor, synthesize(TIMER_TEXT)) < 1.4


@pytest.mark.parametrize(
    ("prefix", "pause_seconds", "suffix"),
    [("set a timer for", 1.7, "five minutes"), (TIMER_TEXT, 0.8, "in the kitchen")],
)
def test_pause_inside_sentence_does_not_end_utterance(predictor, synthesize, prefix, pause_seconds, suffix):
    samples = build_stream(1, synthesize(f"{prefix},"), pause_seconds, synthesize(suffix), 3)
    (segment,) = Listener(predictor, threshold=0.1).listen([samples])
    assert segment.prediction.text.replace("5", "five") == f"{prefix} {suffix}"


@pytest.mark.parametrize("pause_seconds", [0.1, 0.5, 1.2, 2.0])
@pytest.mark.parametrize(("negation", "gain"), [("don't", 1), ("please do not", 1), ("never", 0.6)])
def test_command_after_negation_and_pause_is_rejected(predictor, synthesize, negation, gain, pause_seconds):
    samples = build_stream(1, gain * synthesize(negation), pause_seconds, synthesize(LIGHTS_ON_TEXT), 3)
    assert list_accepted_segments(predictor, samples) == []


def test_classifier_rejects_command_after_negation_and_pause(classifier_directory, synthesize):
    classifier, command = Predictor(StoredModel.read(classifier_directory)), synthesize("play music")

    def list_intents(samples):
        return [segment.prediction.intent for segment in Listener(classifier).listen([samples])]

    assert list_intents(build_stream(1, command, 3)) == ["=play $5$"]
    assert list_intents(build_stream(1, synthesize("don't"), 0.8, command, 3)) == [None]


def test_rejection_does_not_affect_later_commands(predictor, synthesize):
    command = synthesize(LIGHTS_ON_TEXT)
    samples = build_stream(1, synthesize("don't"), 1, command, 2, command, 0.6, command, 1)
    assert [segment.prediction.text for segment in list_accepted_segments(predictor, samples)] == [LIGHTS_ON_TEXT] * 2


@pytest.mark.parametrize("background_type", ["noise", "speech"])
def test_command_is_detected_in_continuous_background(predictor, synthesize, background_type):
    foreground = build_stream(9, synthesize(LIGHTS_ON_TEXT), 5)
    if background_type == "speech":
        background = synthesize(LONG_NON_COMMAND_TEXT, "f3")
    else:
        background = np.random.default_rng(1).normal(0, 0.05, len(foreground))
    (segment,) = list_accepted_segments(predictor, foreground + 0.12 * np.resize(background, len(foreground)))
    assert (segment.prediction.text, segment.start) == (LIGHTS_ON_TEXT, pytest.approx(9, abs=0.5))


def test_command_adjacent_to_lost_audio_is_rejected(predictor, synthesize):
    listener, command = Listener(predictor), synthesize(LIGHTS_ON_TEXT)
    listener.feed(build_stream(1))
    listener.skip(10)
    adjacent, later = listener.listen([build_stream(0.5, command, 3, command, 1)])
    assert (adjacent.prediction.detail, adjacent.start) == ("some of the audio was lost", pytest.approx(11.5, abs=0.2))
    assert later.prediction.text == LIGHTS_ON_TEXT


def test_replacement_predictor_applies_from_next_utterance(predictor, synthesize):
    command = synthesize(LIGHTS_ON_TEXT)
    listener, samples = Listener(predictor), build_stream(0.5, command, 3, command, 3)
    listener.feed(samples[:SAMPLE_RATE])
    listener.predictor = replacement = Predictor(StoredModel.read(FORMAT_1 / "model"))
    first, second = listener.listen([samples[SAMPLE_RATE:]])
    assert (first.prediction.text, second.prediction.best_guess in replacement.card.intents) == (LIGHTS_ON_TEXT, True)


def test_buffer_is_bounded_during_continuous_speech(predictor, synthesize):
    listener, speech = Listener(predictor), synthesize(LONG_NON_COMMAND_TEXT)
    segments = [segment for _ in range(12) for segment in listener.feed(speech)]
    assert len(listener._audio) * FRAME_SECONDS < 35
    assert [segment.prediction.abstained for segment in (*segments, *listener.finish())] == [True]


@given(st.lists(st.tuples(st.sampled_from([NO_SPEECH, -50.0, -35.0, -20.0]), st.integers(1, 400)), max_size=12))
def test_utterance_frame_indices_stay_ordered(level_runs):
    utterance = Utterance(7, EndpointingConfig())
    for level_db, frame_count in [(-30.0, 1), *level_runs]:
        for _ in range(frame_count):
            utterance.add_frame(level_db)
        utterance.trim_background()
        assert 7 <= utterance.start <= utterance.phrase_start < utterance.voice_end
        assert utterance.voice_end <= utterance.speech_end <= utterance.now
    assert len(utterance._levels) <= MAX_UTTERANCE_FRAMES


def test_false_alarms_are_counted_in_recordings_of_any_length(ctc_model_directory, synthesize, tmp_path):
    non_command, command = synthesize(LONG_NON_COMMAND_TEXT), synthesize(LIGHTS_ON_TEXT)
    paths = [
        write_file(tmp_path / "a.wav", encode_audio(build_stream(non_command, 34))),
        write_file(tmp_path / "b.wav", encode_audio(build_stream(2, command, 3))),
    ]
    report = measure_false_alarms({"model": StoredModel.read(ctc_model_directory)}, paths)["model"]
    (action,) = report.actions.itertuples()
    assert (action.recording, action.start, action.text) == (str(paths[1]), pytest.approx(2, abs=0.2), LIGHTS_ON_TEXT)
    assert report.per_hour == pytest.approx(3600 / (39 + (len(non_command) + len(command)) / SAMPLE_RATE))
    # 4.744 is the one-sided 95% upper bound on a Poisson mean after one event.
    assert report.per_hour_upper_bound == pytest.approx(4.744 * report.per_hour, rel=1e-3)
