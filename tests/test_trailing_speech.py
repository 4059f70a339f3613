"""A correction that the transducer omits from its transcript, on synthetic speech."""

import numpy as np
import pytest

from slu.runtime.audio.silence import trim_silence
from slu.runtime.decoding.transducer import Transducer
from slu.runtime.types import SAMPLE_RATE
from slu.serving.predictor import Predictor
from tests.live import LIGHTS_ON_TEXT, build_stream, synthesize_texts

pytestmark = pytest.mark.xdist_group("transducer")

INTENTS_BY_TAIL = {"no, do not do that": None, "the weather is lovely": "lights"}


def test_omitted_speech_rejects_command_only_with_negation(build_transducer_model, transducer_cache, monkeypatch):
    """The omission is rare, so this encoder causes it: for a clip that starts with the command, it hears only that."""
    predictor = Predictor(build_transducer_model(f"lights: [{LIGHTS_ON_TEXT}]"))
    speech = synthesize_texts(transducer_cache, [LIGHTS_ON_TEXT, *INTENTS_BY_TAIL])
    command, recognizer = trim_silence(speech[LIGHTS_ON_TEXT], margin=0), predictor.recognizer._recognizer
    for tail, expected_intent in INTENTS_BY_TAIL.items():
        waveform = trim_silence(build_stream(command, 0.4, speech[tail]))

        def encode(samples, full_length=len(waveform)):  # noqa: B008
            is_whole_clip = len(samples) > full_length - len(command) // 2
            return Transducer.encode(recognizer._transducer, np.asarray(command if is_whole_clip else samples))

        monkeypatch.setattr(recognizer, "_encode", encode)
        assert predictor.predict(waveform, sample_rate=SAMPLE_RATE).intent == expected_intent
