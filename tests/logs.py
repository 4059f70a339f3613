"""Filling a log of utterances without a model."""

from datetime import UTC, datetime, timedelta

from slu.runtime.audio.wav import encode_wav
from slu.runtime.prediction import Prediction
from slu.serving.log.rows import LogRow
from tests.helpers import generate_tone

START_TIME = datetime(2027, 1, 4, 12, tzinfo=UTC)
TIMER_TEXT = "set a timer for 5 minutes"
ANSWER = Prediction("Timer", "Timer", 0.9, False, slots={"minutes": 5}, text=TIMER_TEXT, transcript=TIMER_TEXT)


def build_abstention(transcript="kitchen lights please"):
    return Prediction(None, "Switch", 0.1, True, "low_confidence", "other words were heard", transcript=transcript)


def add_utterance(log, index, prediction=ANSWER, interval=timedelta(minutes=1)):
    """Log a 16 kB tone that differs for each `index`, at `index` times `interval`. Return its row."""
    row = LogRow.from_prediction(START_TIME + index * interval, prediction, "models:/test/1")
    log.add_utterance(row, encode_wav(generate_tone(200 + index)))
    return row


def confirm_row(log, row, speaker=""):
    return label_row(log, row, row.model_intent, row.model_slots, row.model_text, speaker)


def label_row(log, row, intent, slots="", text="", speaker=""):
    return log.update_row(row.id, lambda row: row.with_label(intent, slots, text, speaker))
