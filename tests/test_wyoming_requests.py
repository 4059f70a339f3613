"""Which model answers a Wyoming request, and when the request ends."""

import asyncio
import json
from dataclasses import replace
from queue import Queue
from threading import Event

import numpy as np
import pytest

from slu.runtime.audio.io import decode_audio
from slu.runtime.errors import UserError
from slu.runtime.types import SAMPLE_RATE
from slu.serving import transcription, wyoming
from slu.serving.handle import ModelHandle
from slu.serving.model_selection import get_language, select_handle, validate_languages
from slu.serving.predictor import StoredModel
from slu.serving.transcription import SPEECH_TIMEOUT, TranscriptionOptions, TranscriptionRequest
from tests.helpers import FORMAT_2
from tests.live import LIGHTS_ON_TEXT, build_stream, encode_pcm
from tests.wyoming_client import (
    RESPONSE_TIMEOUT_SECONDS,
    request_program_info,
    request_transcript,
    start_service,
    stream_samples,
    transcribe_samples,
)

COMMAND, OTHER_SPEECH = (
    decode_audio((FORMAT_2 / "clips" / name).read_bytes())
    for name in ("turn-on-the-kitchen-lights.flac", "absolutely-not.flac")
)
THRESHOLD = 0.1


def create_handle(language="en", name="home"):
    model = StoredModel.read(FORMAT_2 / "sentences")
    provenance = replace(model.card.provenance, language=language, name=name)
    return ModelHandle(model.replace_card(provenance=provenance), f"{name}/{language}")


@pytest.fixture(scope="module")
def handles():
    return [create_handle(language, f"model-{language}") for language in ("en", "pt_BR", "pt", "fr-CA")]


def request_from_service(handles, samples, end_early=False, **request_options):
    async def send_request():
        async with start_service(handles, threshold=THRESHOLD, end_early=end_early) as uri:
            return await request_transcript(uri, encode_pcm(samples), **request_options)

    return asyncio.run(send_request())


@pytest.mark.parametrize(
    ("language", "name", "expected_language"),
    [
        (None, None, "en"),
        ("en-GB", None, "en"),
        ("PT_br", None, "pt-BR"),
        ("pt", None, "pt"),
        ("pt-AO", None, "pt"),
        ("fr", None, "fr-CA"),
        (None, "model-pt", "pt"),
        ("pt", "model-pt_BR", "pt-BR"),
        ("fr", "model-en", "fr-CA"),
        ("pt", "tiny-int8", "pt"),
    ],
)
def test_model_is_selected_by_language_and_name(handles, language, name, expected_language):
    assert get_language(select_handle(handles, language, name)) == expected_language


def test_model_without_language_answers_any_language_only_if_alone(handles):
    handle = create_handle(None)
    assert select_handle([handle], "de", None) is handle
    with pytest.raises(UserError, match="no model has the language 'de'"):
        select_handle([handle, handles[1]], "de", None)


def test_two_models_of_one_language_are_refused(handles):
    with pytest.raises(UserError, match="model-pt_BR and other both have the language pt-br"):
        validate_languages([*handles, create_handle("pt-br", "other")])


def test_first_program_lists_every_language(handles):
    async def request_info():
        async with start_service(handles) as uri:
            return await request_program_info(uri)

    assert [model.languages for model in asyncio.run(request_info()).models] == [["en"], ["pt-BR"], ["pt"], ["fr-CA"]]


@pytest.mark.parametrize("model_count", [1, 4])
def test_unknown_language_gets_error(handles, model_count):
    response = request_from_service(handles[:model_count], COMMAND, language="de")
    assert response["code"] == "language-not-supported"
    assert "'de'" in response["text"]


@pytest.mark.parametrize("end_early", [False, True])
def test_selected_model_reports_utterance_once_after_reply(end_early):
    handles, reports, has_replied = [create_handle("en"), create_handle("fr")], Queue(), Event()
    handles[1].on_utterance = lambda *report: reports.put((has_replied.wait(RESPONSE_TIMEOUT_SECONDS), *report))

    async def send_request():
        async with start_service(handles, threshold=THRESHOLD, end_early=end_early) as uri:
            text = await request_transcript(uri, encode_pcm(build_stream(0.3, COMMAND, 0.8)), language="fr")
            has_replied.set()
            return text, await asyncio.to_thread(reports.get, timeout=RESPONSE_TIMEOUT_SECONDS)

    text, (was_after_reply, waveform, prediction, version) = asyncio.run(send_request())
    assert (text, was_after_reply, prediction.text, version) == (LIGHTS_ON_TEXT, True, LIGHTS_ON_TEXT, "home/fr")
    assert handles[1].predictor.predict(waveform, THRESHOLD, sample_rate=SAMPLE_RATE).text == LIGHTS_ON_TEXT
    assert reports.empty()


@pytest.mark.parametrize("trailing_seconds", [0, 1])
def test_end_early_finds_command_after_prompt(handles, trailing_seconds):
    samples = build_stream(OTHER_SPEECH, 3, COMMAND, trailing_seconds)
    assert transcribe_samples(handles[0].predictor, samples, threshold=THRESHOLD, end_early=True).text == LIGHTS_ON_TEXT


@pytest.mark.parametrize(("speech", "expected_reason"), [(np.zeros(0), "no_speech"), (OTHER_SPEECH, "low_confidence")])
def test_end_early_ends_after_speech_timeout(handles, speech, expected_reason):
    request = TranscriptionRequest(handles[0].predictor, TranscriptionOptions(end_early=True))
    answer, consumed_seconds = stream_samples(request, build_stream(speech, 10))
    assert (answer.text, answer.prediction.reason) == ("", expected_reason)
    assert consumed_seconds == pytest.approx(len(speech) / SAMPLE_RATE + SPEECH_TIMEOUT, abs=0.6)
    assert request.finish() is None


@pytest.mark.parametrize(
    ("parts", "expected_text"),
    [
        ([COMMAND, 2], LIGHTS_ON_TEXT),
        ([COMMAND, 31], LIGHTS_ON_TEXT),
        ([OTHER_SPEECH, 3, COMMAND, 2], LIGHTS_ON_TEXT),
        ([COMMAND, 1, OTHER_SPEECH, 4], ""),
    ],
)
def test_client_that_never_stops_is_answered_without_end_early(handles, parts, expected_text):
    assert request_from_service(handles, build_stream(0.3, *parts), send_stop=False) == expected_text


def test_silent_client_that_never_stops_is_answered_without_end_early(handles, monkeypatch):
    monkeypatch.setattr(transcription, "MAX_SPEECH_START", 0.1)
    assert request_from_service(handles, build_stream(1), send_stop=False) == ""


def test_long_pause_does_not_end_request_before_stop_deadline(handles):
    samples = build_stream(COMMAND, 3, OTHER_SPEECH)
    assert len(transcribe_samples(handles[0].predictor, samples, threshold=THRESHOLD).waveform) == len(samples)


def test_buffered_unknown_events_do_not_precede_other_client(handles, monkeypatch):
    event_count, read_types, read_event = 2000, [], wyoming.async_read_event

    async def record_type(reader):
        event = await read_event(reader)
        read_types.append(event and event.type)
        return event

    async def describe_during_flood():
        async with start_service(handles) as uri:
            _, writer = await asyncio.open_connection("127.0.0.1", uri.rpartition(":")[2])
            writer.write((json.dumps({"type": "unknown"}) + "\n").encode() * event_count)
            await request_program_info(uri)
            writer.close()

    monkeypatch.setattr(wyoming, "async_read_event", record_type)
    asyncio.run(describe_during_flood())
    assert 0 < read_types.index("describe") < event_count / 10
