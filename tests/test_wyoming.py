"""`slu wyoming`, with the protocol's own client."""

import asyncio
import json
import signal

import numpy as np
import pytest
from scipy.signal import resample_poly

from slu.cli import main
from slu.runtime.audio.resampling import PcmDecoder, to_channels
from slu.serving import wyoming
from slu.serving.handle import ModelHandle
from slu.serving.predictor import StoredModel
from tests.helpers import FORMAT_2
from tests.live import LIGHTS_ON_TEXT, TIMER_TEXT, build_stream, encode_pcm, start_process, synthesize_speech
from tests.wyoming_client import request_program_info, request_transcript, start_service

EPHEMERAL_PORT_URI = "tcp://127.0.0.1:0"


def wait_for_uri(server):
    return server.stderr_reader.wait_for_line("serving").split()[-1]


@pytest.fixture(scope="module")
def server_uri(ctc_model_directory):
    """The URI of a running server. After the tests, SIGTERM must stop it with status 0 and no traceback."""
    with start_process("slu", "wyoming", ctc_model_directory, "--uri", EPHEMERAL_PORT_URI) as server:
        yield wait_for_uri(server)
        server.send_signal(signal.SIGTERM)
        assert server.wait(10) == 0
        with pytest.raises(AssertionError):
            server.stderr_reader.wait_for_line("Traceback")


def pack_samples(samples, sample_width):
    """Return `samples` as little-endian PCM of `sample_width` bytes, which is unsigned only for a width of 1."""
    offset = 128 if sample_width == 1 else 0
    integers = np.round(np.asarray(samples) * 2 ** (8 * sample_width - 1)).astype("<i8") + offset
    return integers.reshape(-1, 1).view(np.uint8)[:, :sample_width].tobytes()


async def send_bytes(uri, data):
    """Send `data`, and return all that the server writes until it closes the connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", uri.rpartition(":")[2])
    writer.write(data)
    try:
        return await asyncio.wait_for(reader.read(), 5)
    except ConnectionResetError:
        return b""
    finally:
        writer.close()


@pytest.mark.parametrize("sample_width", [1, 2, 3, 4])
def test_pcm_decoder_preserves_values_across_chunk_boundaries(sample_width):
    samples = np.array([[-1, 0.5], [0, -0.25]])
    data = pack_samples(samples, sample_width)
    for boundary in range(len(data)):
        decode_pcm = PcmDecoder(sample_width, 2)
        decoded = np.concatenate([decode_pcm(data[:boundary]), decode_pcm(data[boundary:])])
        assert to_channels(decoded).tolist() == samples.tolist()


def test_describe_returns_program_info(server_uri):
    program = asyncio.run(request_program_info(server_uri))
    assert (program.installed, program.requires_external_vad, program.models[0].languages) == (True, True, ["en"])


def test_server_transcribes_concurrent_requests_in_any_format(server_uri, cache_directory):
    command = build_stream(0.3, synthesize_speech(cache_directory, LIGHTS_ON_TEXT), 0.7)
    timer = synthesize_speech(cache_directory, TIMER_TEXT)
    negated_command = synthesize_speech(cache_directory, f"don't {LIGHTS_ON_TEXT}")
    upsampled = resample_poly(command, 3, 1)

    async def request_concurrently():
        return await asyncio.gather(
            request_transcript(server_uri, encode_pcm(command)),
            request_transcript(server_uri, encode_pcm(timer)),
            request_transcript(server_uri, encode_pcm(negated_command)),
            request_transcript(server_uri, b""),
            request_transcript(server_uri, pack_samples(np.column_stack([upsampled, upsampled]), 3), (48_000, 3, 2)),
            request_transcript(server_uri, pack_samples(resample_poly(command, 441, 320), 4), (22_050, 4, 1)),
        )

    expected = [LIGHTS_ON_TEXT, "set a timer for 5 minutes", "", "", LIGHTS_ON_TEXT, LIGHTS_ON_TEXT]
    assert asyncio.run(request_concurrently()) == expected


def test_audio_over_max_duration_gets_empty_transcript_before_stop(server_uri):
    assert asyncio.run(request_transcript(server_uri, bytes(31 * 32_000), send_stop=False)) == ""


@pytest.mark.parametrize(
    "event",
    [
        "hello",
        [1],
        {"no": "type"},
        {"type": "audio-chunk"},
        {"type": "audio-chunk", "payload_length": 10**12},
        {"type": "audio-chunk", "data_length": "x"},
        *(
            {"type": "audio-chunk", "data": {"rate": rate, "width": width, "channels": channels}}
            for rate, width, channels in [(1, 2, 1), (8000, 0, 1), (8000, 2, 0), ("x", 2, 1), (8000, 2, 1e99)]
        ),
    ],
)
def test_malformed_event_closes_only_its_connection(server_uri, event):
    assert b"transcript" not in asyncio.run(send_bytes(server_uri, json.dumps(event).encode() + b"\n"))
    assert asyncio.run(request_program_info(server_uri)).name == "slu"


def test_idle_and_excess_clients_are_disconnected(ctc_model_directory, monkeypatch):
    monkeypatch.setattr(wyoming, "IDLE_TIMEOUT", 0.5)
    monkeypatch.setattr(wyoming, "MAX_CLIENTS", 2)

    async def connect_idle_clients():
        async with start_service([ModelHandle(StoredModel.read(ctc_model_directory))]) as uri:
            responses = await asyncio.gather(*(send_bytes(uri, b"") for _ in range(3)))
            return responses, await request_program_info(uri)

    responses, program = asyncio.run(connect_idle_clients())
    assert sorted(b"already 2 clients" in response for response in responses) == [False, False, True]
    assert program.name == "slu"


def test_end_early_returns_transcript_before_stop(ctc_model_directory, cache_directory):
    audio = encode_pcm(build_stream(1, synthesize_speech(cache_directory, LIGHTS_ON_TEXT), 0.5))
    with start_process("slu", "wyoming", ctc_model_directory, "--uri", EPHEMERAL_PORT_URI, "--end-early") as server:
        uri = wait_for_uri(server)
        assert not asyncio.run(request_program_info(uri)).requires_external_vad
        assert asyncio.run(request_transcript(uri, audio, send_stop=False)) == LIGHTS_ON_TEXT


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["--uri", "127.0.0.1:0"], "tcp://HOST:PORT"), (["--uri", EPHEMERAL_PORT_URI, "--zeroconf"], "others can reach")],
)
def test_wyoming_reports_invalid_uri(ctc_model_directory, capsys, arguments, expected_message):
    assert main(["wyoming", ctc_model_directory, *arguments]) == 2
    assert expected_message in capsys.readouterr().err


def test_wyoming_reports_port_in_use(ctc_model_directory, server_uri, capsys):
    assert main(["wyoming", ctc_model_directory, "--uri", server_uri]) == 2
    assert "address already in use" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--fallback", "transcript"], ["--home-assistant", "http://127.0.0.1:1"]])
def test_wyoming_reports_option_that_needs_transducer(capsys, arguments):
    for directory in (FORMAT_2 / "classifier", FORMAT_2 / "sentences"):
        assert main(["wyoming", str(directory), "--uri", EPHEMERAL_PORT_URI, *arguments]) == 2
        assert "needs a model with the transducer" in capsys.readouterr().err
