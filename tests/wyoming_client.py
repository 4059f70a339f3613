"""A Wyoming client, and a service in the test's own process."""

import asyncio
from contextlib import asynccontextmanager

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info

from slu.serving.transcription import TranscriptionOptions, TranscriptionRequest
from slu.serving.wyoming import WyomingService
from tests.live import encode_pcm

CHUNK_BYTES = 2001  # Chunk boundaries fall inside a sample or a frame.
RESPONSE_TIMEOUT_SECONDS = 30


@asynccontextmanager
async def start_service(handles, **options):
    """Yield the URI of a service on loopback."""
    service = WyomingService(handles, TranscriptionOptions(**options))
    server = await asyncio.start_server(service._handle_client, "127.0.0.1", 0)
    try:
        yield f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


async def request_transcript(uri, audio, audio_format=(16_000, 2, 1), send_stop=True, language="en", name=None):
    """Return the transcript, or the data of any other response. `audio_format` is (rate, width, channels)."""
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Transcribe(name, language).event())
        await client.write_event(AudioStart(*audio_format).event())
        for start in range(0, len(audio), CHUNK_BYTES):
            await client.write_event(AudioChunk(*audio_format, audio[start : start + CHUNK_BYTES]).event())
        if send_stop:
            await client.write_event(AudioStop().event())
        event = await asyncio.wait_for(client.read_event(), RESPONSE_TIMEOUT_SECONDS)
    return Transcript.from_event(event).text if Transcript.is_type(event.type) else event.data


async def request_program_info(uri):
    async with AsyncClient.from_uri(uri) as client:
        await client.write_event(Describe().event())
        return Info.from_event(await client.read_event()).asr[0]


def stream_samples(request, samples):
    """Add `samples` in 20 ms chunks. Return the answer or None, and the seconds of audio that the request consumed."""
    audio, chunk_bytes = encode_pcm(samples), 640
    for end in range(chunk_bytes, len(audio) + chunk_bytes, chunk_bytes):
        if answer := request.add_chunk(AudioChunk(16_000, 2, 1, audio[end - chunk_bytes : end])):
            return answer, end / 32_000
    return None, len(audio) / 32_000


def transcribe_samples(predictor, samples, **options):
    """Return the `Answer` to a request that ends with `audio-stop`."""
    request = TranscriptionRequest(predictor, TranscriptionOptions(**options))
    return stream_samples(request, samples)[0] or request.finish()
