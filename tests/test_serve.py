import base64
import json
import re
import signal
import socket
import sys
from contextlib import ExitStack
from dataclasses import asdict
from datetime import timedelta
from urllib.parse import urlencode

import pytest
import soxr
from websockets.exceptions import ConnectionClosed, InvalidStatus

from slu.cli import main
from slu.runtime.audio.io import MAX_BYTES, decode_audio
from slu.serving.listener import Listener
from slu.serving.log.store import UtteranceLog
from slu.serving.predictor import StoredModel
from slu.serving.web import limits
from tests.helpers import FORMAT_2, PROJECT_ROOT, encode_audio, generate_tone, write_file
from tests.live import build_stream, encode_pcm, start_process
from tests.logs import ANSWER, add_utterance, build_abstention, confirm_row, label_row
from tests.web_server import ALLOWED_HOST, TIMEOUT_SECONDS, TOKEN, Client, serve_model

MODEL_DIRECTORY = FORMAT_2 / "sentences"
TIMER_AUDIO = (FORMAT_2 / "clips" / "set-a-timer-for-five-minutes.flac").read_bytes()
SWITCH_CONTEXT = {"intents": ["Switch"]}
END_MESSAGE = json.dumps({"type": "end"})


@pytest.fixture(scope="module")
def running_client(tmp_path_factory):
    with serve_model(StoredModel.read(MODEL_DIRECTORY), tmp_path_factory.mktemp("log")) as client:
        yield client


@pytest.fixture
def client(running_client):
    """A client of the module's server, whose log is empty."""
    for utterance in running_client.send_request("GET", "/log/utterances?limit=100").body["utterances"]:
        running_client.log.delete_utterance(utterance["id"])
    return running_client


def receive_messages(stream):
    """Return every message until the server closes `stream`."""
    messages = []
    with pytest.raises(ConnectionClosed):
        while True:
            messages.append(json.loads(stream.recv(TIMEOUT_SECONDS)))
    return messages


def send_label(client, row, **label):
    return client.send_request("PUT", f"/log/utterances/{row.id}/label", label)


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "audio/flac", "application/json"])
def test_predict_returns_predictor_answer_and_logs_it(client, content_type):
    reply = client.send_request("POST", "/predict", TIMER_AUDIO, {"Content-Type": content_type})
    assert (reply.status, reply.body) == (200, asdict(client.handle.predictor.predict(TIMER_AUDIO)))
    assert reply.body["slots"] == {"minutes": 5}
    (utterance,) = client.send_request("GET", "/log/utterances").body["utterances"]
    assert (utterance["answer"]["intent"], utterance["label"]) == ("Timer", None)
    logged_audio = client.send_request("GET", f"/log/utterances/{utterance['id']}/audio").body
    assert client.send_request("POST", "/predict", logged_audio).body == reply.body


def test_predict_applies_context_and_threshold_to_one_request(client):
    json_body = {"audio": base64.encodebytes(TIMER_AUDIO).decode(), "context": SWITCH_CONTEXT}
    requests = [
        (urlencode({"context": json.dumps(SWITCH_CONTEXT)}), TIMER_AUDIO),
        ("", json_body),
        ("threshold=1", TIMER_AUDIO),
        ("", TIMER_AUDIO),
    ]
    reasons = [client.send_request("POST", f"/predict?{query}", body).body["reason"] for query, body in requests]
    assert reasons == ["inactive_intent", "inactive_intent", "low_confidence", None]


@pytest.mark.parametrize(
    ("query", "body", "expected_status", "expected_detail"),
    [
        ("", b"", 400, "the file is empty"),
        ("", encode_audio(generate_tone(seconds=31)), 413, "longer than the limit"),
        ("", b"--boundary\r\n", 400, "multipart form"),
        ("", {"audio": 5}, 400, "a JSON body must have the form"),
        ("", {"audio": "", "contex": {}}, 400, "did you mean 'context'"),
        ("threshold=high", TIMER_AUDIO, 400, "threshold: "),
        ("threshold=nan", TIMER_AUDIO, 400, "between 0 and 1"),
        ("contex=1", TIMER_AUDIO, 400, "did you mean 'context'"),
        ("context=1&context=2", TIMER_AUDIO, 400, "appears twice"),
        (urlencode({"context": '{"intents": ["Time"]}'}), TIMER_AUDIO, 400, "did you mean 'Timer'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_predict_rejects_invalid_request(client, query, body, expected_status, expected_detail):
    reply = client.send_request("POST", f"/predict?{query}", body)
    assert reply.status == expected_status
    assert expected_detail in reply.body["detail"]
    assert client.send_request("GET", "/log/utterances").body["total_count"] == 0


def test_predict_rejects_declared_size_before_reading_body(client):
    assert client.send_request("POST", "/predict", None, {"Content-Length": str(MAX_BYTES + 1)}).status == 413


def test_stream_matches_listener_and_applies_new_context(client):
    pcm = encode_pcm(soxr.resample(build_stream(0.5, decode_audio(TIMER_AUDIO), 3.0), 16_000, 48_000))
    with client.open_stream("sample_rate=48000") as stream:
        for start in range(0, len(pcm), 9601):
            stream.send(pcm[start : start + 9601])
        first_answer = json.loads(stream.recv(TIMEOUT_SECONDS))
        stream.send(json.dumps({"type": "context", "context": SWITCH_CONTEXT}))
        stream.send(pcm)
        stream.send(END_MESSAGE)
        (second_answer,) = receive_messages(stream)
    (segment,) = Listener(client.handle.predictor, 48_000).listen([memoryview(pcm).cast("h")])
    assert first_answer == {"type": "answer", **segment.to_dict()}
    assert (first_answer["intent"], second_answer["reason"], stream.close_code) == ("Timer", "inactive_intent", 1000)
    assert client.send_request("GET", "/log/utterances").body["total_count"] == 2


@pytest.mark.parametrize(
    ("query", "message", "expected_detail"),
    [
        ("sample_rate=12", None, "sample rate is outside the limits"),
        ("threshold=x", None, "threshold must be a number"),
        ("rate=8000", None, "not a parameter"),
        ("", "[", "a text message must be"),
        ("", '{"type": "context", "intents": []}', "a text message must be"),
        ("", '{"type": "context", "context": {"intents": ["x"]}}', "not an intent of this model"),
    ],
)
def test_stream_closes_with_error(client, query, message, expected_detail):
    with client.open_stream(query) as stream:
        if message:
            stream.send(message)
        (error,) = receive_messages(stream)
    assert (error["type"], stream.close_code) == ("error", 1008)
    assert expected_detail in error["detail"]


def test_idle_clients_are_disconnected(client, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_TIMEOUT", 1.0)
    monkeypatch.setattr(limits, "UPLOAD_TIMEOUT", 0.1)
    with socket.create_connection(("127.0.0.1", client.port), TIMEOUT_SECONDS) as connection:
        with client.open_stream() as stream:
            assert "no message arrived" in receive_messages(stream)[0]["detail"]
        assert connection.recv(1) == b""
    assert client.send_request("POST", "/predict", b"RIFF", {"Content-Length": "100"}).status == 408


def test_clients_over_limit_are_refused(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIENTS", 2)
    with ExitStack() as stack:
        streams = [stack.enter_context(client.open_stream()) for _ in range(3)]
        assert "already 2 clients" in receive_messages(streams[2])[0]["detail"]
        assert client.send_request("POST", "/predict", TIMER_AUDIO).status == 503
        streams[0].send(END_MESSAGE)
        assert receive_messages(streams[0]) == []
        assert client.send_request("POST", "/predict", TIMER_AUDIO).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.test", "Origin": "http://other.test"},
    ],
)
def test_other_sites_are_refused(client, headers):
    row = add_utterance(client.log, 0)
    for method, path in [("POST", "/predict"), ("GET", "/log/utterances"), ("DELETE", f"/log/utterances/{row.id}")]:
        assert client.send_request(method, path, None, headers).status == 403
    assert client.log.read_rows() == [row]
    with pytest.raises(InvalidStatus, match="403"):
        client.open_stream(origin=headers.get("Origin", "http://other.test"))


@pytest.mark.parametrize("headers", [{"Host": ALLOWED_HOST}, {"Host": "192.0.2.1"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_log_needs_token_beyond_loopback(client, headers):
    statuses = [
        client.send_request("GET", "/log/summary", None, headers | authorization).status
        for authorization in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {TOKEN}"})
    ]
    assert statuses == [403, 403, 200]
    assert client.send_request("POST", "/predict", TIMER_AUDIO, headers).status == 200


def test_page_forbids_framing_and_api_is_described(client):
    policy = client.send_request("GET", "/").headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    description = client.send_request("GET", "/openapi.json").body
    assert [item["name"] for item in description["paths"]["/predict"]["post"]["parameters"]] == ["context", "threshold"]
    assert "slots" in description["components"]["schemas"]["Prediction"]["properties"]
    assert [client.send_request("GET", path).status for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("label", "expected_source", "expected_intent", "expected_slots"),
    [
        ({"action": "confirm"}, "confirmed", "Timer", {"minutes": 5}),
        ({"action": "correct", "text": "Set a timer for five minutes."}, "confirmed", "Timer", {"minutes": 5}),
        ({"action": "correct", "text": "set a timer for 2 minutes"}, "corrected", "Timer", {"minutes": 2}),
        ({"action": "correct", "text": "kill the lights", "intent": "Switch"}, "corrected", "Switch", {}),
        ({"action": "correct", "intent": "out_of_scope"}, "corrected", "out_of_scope", {}),
    ],
)
def test_label_is_stored_and_can_be_cleared(client, label, expected_source, expected_intent, expected_slots):
    row = add_utterance(client.log, 0)
    utterance = send_label(client, row, **label, speaker="Ana").body
    assert (utterance["label"]["intent"], utterance["label"]["slots"]) == (expected_intent, expected_slots)
    (stored_row,) = UtteranceLog(client.log.directory).read_rows()
    assert (stored_row.label_source, stored_row.intent, stored_row.speaker) == (expected_source, expected_intent, "Ana")
    send_label(client, row, action="clear")
    assert client.log.read_rows() == [row]


@pytest.mark.parametrize(
    ("label", "expected_detail"),
    [
        ({"action": "confirm"}, "no answer to confirm"),
        ({"action": "correct", "text": "kill the lights"}, "matches no sentence; give an intent"),
        ({"action": "correct", "intent": "Swich"}, "did you mean 'Switch'"),
        ({"action": "correct", "intent": "Switch", "speaker": 5}, "label.speaker"),
        ({"action": "correct", "intent": "Switch", "text": "a" * 501}, "limited to 500"),
    ],
)
def test_invalid_label_changes_nothing(client, label, expected_detail):
    row = add_utterance(client.log, 0, build_abstention())
    reply = send_label(client, row, **label)
    assert (reply.status, client.log.read_rows()) == (400, [row])
    assert expected_detail in reply.body["detail"]


def test_delete_removes_audio_and_row(client):
    row = confirm_row(client.log, add_utterance(client.log, 0))
    assert [client.send_request("DELETE", f"/log/utterances/{row.id}").status for _ in range(2)] == [204, 404]
    assert not (client.log.directory / row.path).exists()
    assert row.id not in (client.log.directory / "manifest.csv").read_text()


def test_log_is_filtered_paged_and_summarized(client):
    transcripts = ["Kill the lights.", "kill the lights", "Kill the lights.", "Turn on the kitchen lights.", "Hello"]
    predictions = [ANSWER, ANSWER, *map(build_abstention, transcripts)]
    rows = [add_utterance(client.log, *item, timedelta(hours=10)) for item in enumerate(predictions)]
    label_row(client.log, rows[1], "Timer", text="Count to five")
    label_row(client.log, rows[6], "out_of_scope")

    expected_indices = {"limit=2&offset=1": [5, 4], "show=reviewed": [6, 1], "show=abstained&search=KILL": [4, 3, 2]}
    for query, indices in expected_indices.items():
        utterances = client.send_request("GET", f"/log/utterances?{query}").body["utterances"]
        assert [utterance["id"] for utterance in utterances] == [rows[index].id for index in indices]
    summary = client.send_request("GET", "/log/summary?utc_offset_minutes=180").body
    assert summary["missing_wordings"] == [
        {"text": "Kill the lights.", "count": 3},
        {"text": "Count to five", "count": 1},
    ]
    assert [tuple(period.values()) for period in summary["answer_rates"]["periods"][-4:]] == [
        ("2027-01-03T00:00:00+03:00", 0, 0, 0),
        ("2027-01-04T00:00:00+03:00", 1, 0, 0),
        ("2027-01-05T00:00:00+03:00", 0, 1, 2),
        ("2027-01-06T00:00:00+03:00", 0, 0, 2),
    ]


def test_parse_suggests_next_words(client):
    expected_words = {"": ["set", "turn"], "turn o": ["off", "on"], "turn off the ": ["kitchen", "living"], "xyz ": []}
    for text, words in expected_words.items():
        assert client.send_request("GET", f"/log/parse?{urlencode({'text': text})}").body["next_words"] == words


def test_replaced_model_is_served_and_classifier_is_labeled_by_intent(tmp_path):
    with serve_model(StoredModel.read(MODEL_DIRECTORY), tmp_path) as client:
        assert list(client.send_request("GET", "/model").body["examples"]) == ["Switch", "Timer"]
        client.handle.set_model(StoredModel.read(FORMAT_2 / "classifier"), "models:/test/2")
        model_info = client.send_request("GET", "/model").body
        assert (model_info["version"], model_info["has_grammar"]) == ("models:/test/2", False)
        reply = send_label(client, add_utterance(client.log, 0), action="correct", intent="=play $5$")
        assert reply.body["label"]["intent"] == UtteranceLog(tmp_path).read_rows()[0].intent == "=play $5$"


def test_serve_command_applies_options_and_ends_on_sigterm(tmp_path, capsys):
    context_path, log_directory = write_file(tmp_path / "context.json", json.dumps(SWITCH_CONTEXT)), tmp_path / "log"
    options = ["--port", 0, "--context", context_path, "--log-dir", log_directory]
    with start_process(sys.executable, "-m", "slu", "serve", MODEL_DIRECTORY, *options, cwd=PROJECT_ROOT) as process:
        port = re.search(r"http://127\.0\.0\.1:(\d+)\n", process.stderr_reader.wait_for_line("serving"))[1]
        assert Client(int(port)).send_request("POST", "/predict", TIMER_AUDIO).body["reason"] == "inactive_intent"
        previous_handler = signal.getsignal(signal.SIGTERM)
        assert main(["serve", str(MODEL_DIRECTORY), "--port", port]) == 2
        signal.signal(signal.SIGTERM, previous_handler)
        assert "Address already in use" in capsys.readouterr().err
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert [row.reason for row in UtteranceLog(log_directory).read_rows()] == ["inactive_intent"]
