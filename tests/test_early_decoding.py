"""Decoding at the start of a pause, while a timeout runs."""

from dataclasses import replace

import numpy as np
import pytest

from slu.runtime.audio.io import decode_audio
from slu.runtime.audio.vad import FRAME_SAMPLES
from slu.runtime.types import SAMPLE_RATE
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor, StoredModel
from tests.helpers import FORMAT_2
from tests.live import LIGHTS_ON_TEXT, build_stream
from tests.wyoming_client import transcribe_samples

COMMAND, OTHER_SPEECH = (
    decode_audio((FORMAT_2 / "clips" / name).read_bytes())
    for name in ("turn-on-the-kitchen-lights.flac", "absolutely-not.flac")
)
THRESHOLD = 0.1


@pytest.fixture
def predictor(monkeypatch):
    """It decodes early, and lists the duration of each waveform that it recognizes in `durations`."""
    model = StoredModel.read(FORMAT_2 / "sentences")
    predictor = Predictor(model.replace_card(endpointing=replace(model.card.endpointing, early_decode_frames=4)))
    predictor.durations, recognize = [], predictor.recognizer.recognize

    def record_duration(waveform):
        predictor.durations.append(len(waveform) / SAMPLE_RATE)
        return recognize(waveform)

    monkeypatch.setattr(predictor.recognizer, "recognize", record_duration)
    return predictor


def test_listener_decodes_once_before_pause_is_confirmed(predictor):
    listener, samples = Listener(predictor, threshold=THRESHOLD), build_stream(1, COMMAND, 1)
    frames = np.split(samples, range(FRAME_SAMPLES, len(samples), FRAME_SAMPLES))
    history = [(listener.feed(frame), len(predictor.durations)) for frame in frames]
    decode_frame = next(index for index, (_, decode_count) in enumerate(history) if decode_count)
    answer_frame, (segment,) = next((index, segments) for index, (segments, _) in enumerate(history) if segments)
    assert (answer_frame - decode_frame, len(predictor.durations), segment.prediction.text) == (4, 1, LIGHTS_ON_TEXT)


def test_request_is_decoded_before_audio_stops(predictor):
    samples = build_stream(0.3, COMMAND, 0.8)
    assert transcribe_samples(predictor, samples, threshold=THRESHOLD).text == LIGHTS_ON_TEXT
    (duration,) = predictor.durations
    assert duration < len(samples) / SAMPLE_RATE - 0.3


@pytest.mark.parametrize("trailing_seconds", [0, 0.8])
def test_quiet_speech_after_pause_discards_early_prediction(predictor, trailing_seconds):
    samples = build_stream(0.3, COMMAND, 0.5, 0.1 * OTHER_SPEECH, trailing_seconds)
    transcribe_samples(predictor, samples, threshold=THRESHOLD)
    first_duration, *_, last_duration = predictor.durations
    assert first_duration < len(samples) / SAMPLE_RATE - trailing_seconds <= last_duration


def test_sound_that_vad_misses_discards_early_prediction(predictor):
    faint_noise = np.random.default_rng(1).normal(0, 0.003, SAMPLE_RATE // 4)
    samples = build_stream(0.3, COMMAND, 0.5, faint_noise)
    assert len(transcribe_samples(predictor, samples, threshold=THRESHOLD).waveform) == len(samples)


def test_early_abstention_is_replaced_by_prediction_for_whole_clip(predictor):
    samples = build_stream(0.3, OTHER_SPEECH, 0.8)
    answer = transcribe_samples(predictor, samples)
    assert answer.prediction == predictor.predict(answer.waveform, sample_rate=SAMPLE_RATE)
    assert len(answer.waveform) == len(samples)
