"""`slu wyoming`: speech to text for Home Assistant. The protocol has no authentication, so every client has limits."""

import asyncio
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlparse

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from ..runtime.errors import UserError
from ..runtime.recognizers.config import EnsembleConfig, TransducerConfig
from ..runtime.types import Seconds
from .console import print_status
from .handle import ModelHandle
from .model_selection import get_language, get_name, select_handle, validate_languages
from .transcription import Answer, TranscriptionOptions, TranscriptionRequest

MAX_CLIENTS = 32
MAX_EVENT_BYTES = 8 * 2**20  # in an event's data or payload
IDLE_TIMEOUT: Seconds = 10.0
REQUEST_TIMEOUT: Seconds = 60.0
# A connection sleeps after each batch of events without audio, so that a flood of them leaves the CPU to other clients.
THROTTLE_BATCH_SIZE = 16
THROTTLE_DELAY: Seconds = 0.005
# What the protocol's parser and our own raise for a malformed event.
MALFORMED_EVENT_ERRORS = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def run_service(handles: Sequence[ModelHandle], arguments: Namespace) -> None:
    host, port = _parse_uri(arguments.uri)
    options = TranscriptionOptions(arguments.threshold, arguments.end_early, arguments.fallback == "transcript")
    service = WyomingService(handles, options)
    if options.use_fallback:
        _require_transducers(handles, "--fallback transcript")
    if arguments.home_assistant is not None:
        from .home_assistant.watcher import HomeWatcher

        _require_transducers(handles, "--home-assistant")
        HomeWatcher(arguments.home_assistant, handles).start()
    asyncio.run(service.serve(host, port, arguments.zeroconf))


def _require_transducers(handles: Sequence[ModelHandle], option: str) -> None:
    for handle in handles:
        if not isinstance(handle.predictor.card.recognizer, TransducerConfig | EnsembleConfig):
            raise UserError(
                f"{option} needs a model with the transducer, and {get_name(handle)} is a compact model or a "
                "classifier. Make one from sentences, with build or train_film."
            )


def _parse_uri(uri: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlparse(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
            return parts.hostname, parts.port
    raise UserError(f"--uri must have the form tcp://HOST:PORT, not {uri!r}")


class _LimitedReader:
    """Reads at most `MAX_EVENT_BYTES` at once, whatever length an event declares."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > MAX_EVENT_BYTES:
            raise ValueError
        return await self._reader.readexactly(count)


class WyomingService:
    def __init__(self, handles: Sequence[ModelHandle], options: TranscriptionOptions) -> None:
        validate_languages(handles)
        self._handles, self._options = handles, options
        self._client_count = 0

    async def serve(self, host: str, port: int, zeroconf: bool) -> None:
        server = await asyncio.start_server(self._handle_client, host, port)
        address, port = server.sockets[0].getsockname()[:2]
        try:
            if zeroconf:
                self._announcer = await _announce_service(address, port)
            warning = "" if ip_address(address).is_loopback else ", to anyone who can reach it"
            models = ", ".join(f"{get_name(handle)} ({get_language(handle)})" for handle in self._handles)
            print_status(f"serving {models} at tcp://{host}:{port}{warning}")
            await asyncio.Event().wait()
        finally:
            server.close()  # This does not wait for clients, which may never disconnect.

    async def _handle_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._client_count += 1
        try:
            if self._client_count > MAX_CLIENTS:
                raise UserError(f"there are already {MAX_CLIENTS} clients")
            connection = _Connection(self._handles, self._options, reader, writer)
            while await asyncio.wait_for(connection.handle_request(), REQUEST_TIMEOUT):
                pass
        except MALFORMED_EVENT_ERRORS as error:
            cause = str(error) if isinstance(error, UserError) else "an event could not be understood"
            print_status(f"dropped a client: {cause}")
            with suppress(OSError, TimeoutError):
                await _send_event(Error(cause).event(), writer)
        except TimeoutError:
            print_status("dropped a client that stalled, or never stopped")
        except (OSError, EOFError, asyncio.CancelledError):
            pass
        finally:
            self._client_count -= 1
            writer.transport.abort()


class _Connection:
    def __init__(
        self,
        handles: Sequence[ModelHandle],
        options: TranscriptionOptions,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._handles, self._options, self._reader, self._writer = handles, options, _LimitedReader(reader), writer
        self._handle: ModelHandle | None = None  # None after an error, until the request's end
        self._request: TranscriptionRequest | None = None
        self._control_event_count = 0

    async def handle_request(self) -> bool:
        """Handle events up to the next `audio-stop`, and return whether the client is still connected."""
        self._handle, self._request = self._handles[0], None
        while event := await self._read_event():
            if AudioChunk.is_type(event.type) and (request := self._get_request()):
                await self._send_answer(
                    request, await asyncio.to_thread(request.add_chunk, AudioChunk.from_event(event))
                )
                continue
            self._control_event_count += 1
            await asyncio.sleep(0 if self._control_event_count % THROTTLE_BATCH_SIZE else THROTTLE_DELAY)
            if Describe.is_type(event.type):
                await _send_event(_build_info(self._handles, self._options), self._writer)
            elif Ping.is_type(event.type):
                await _send_event(Pong(Ping.from_event(event).text).event(), self._writer)
            elif Transcribe.is_type(event.type):
                await self._select_model(Transcribe.from_event(event))
            elif AudioStart.is_type(event.type):
                self._request = None
            elif AudioStop.is_type(event.type):
                if request := self._get_request():
                    await self._send_answer(request, await asyncio.to_thread(request.finish))
                return True
        return False

    async def _read_event(self) -> Event | None:
        """Return the next event. If the request's `audio-stop` is overdue meanwhile, take over its endpointing.

        Home Assistant reads `requires_external_vad` only at setup. After this service restarts without `--end-early`,
        it therefore still waits for the service to end each request.
        """
        read_task = asyncio.create_task(async_read_event(self._reader))  # type: ignore[arg-type]
        try:
            if (request := self._request) and (deadline := request.stop_deadline):
                await asyncio.wait([read_task], timeout=min(deadline - time.monotonic(), IDLE_TIMEOUT))
                if time.monotonic() >= deadline:
                    await self._send_answer(request, await asyncio.to_thread(request.start_endpointing))
                elif not read_task.done():
                    raise TimeoutError
            return await asyncio.wait_for(read_task, IDLE_TIMEOUT)
        finally:
            read_task.cancel()

    async def _select_model(self, transcribe: Transcribe) -> None:
        self._handle = self._request = None
        try:
            self._handle = select_handle(self._handles, transcribe.language, transcribe.name)
        except UserError as error:
            print_status(f"refused a request: {error}")
            await _send_event(Error(str(error), "language-not-supported").event(), self._writer)

    def _get_request(self) -> TranscriptionRequest | None:
        if self._handle and not self._request:
            self._request = TranscriptionRequest(self._handle.predictor, self._options)
        return self._request

    async def _send_answer(self, request: TranscriptionRequest, answer: Answer | None) -> None:
        if not answer or not self._handle:
            return
        await _send_event(Transcript(answer.text).event(), self._writer)
        if answer.is_fallback:
            print_status(f"no command; returned the transcript {answer.text!r}")
        else:
            print_status(f"heard {answer.text!r}" if answer.text else f"no command: {answer.prediction.detail}")
        version = request.predictor.version
        await asyncio.to_thread(self._handle.report_utterance, answer.waveform, answer.prediction, version)


def _build_info(handles: Sequence[ModelHandle], options: TranscriptionOptions) -> Event:
    """Describe all of the models as one program, since Home Assistant reads only the first."""
    attribution = Attribution("slu", "")
    models = [
        AsrModel(get_name(handle), attribution, True, "Voice commands", None, [get_language(handle)])
        for handle in handles
    ]
    program = AsrProgram(
        "slu",
        attribution,
        installed=True,
        description="Hears its own sentences, and abstains on all else",
        version=None,
        models=models,
        requires_external_vad=not options.end_early,
        prefers_auto_gain_enabled=False,  # Either would hide which voice is the nearest.
        prefers_noise_reduction_enabled=False,
    )
    return Info(asr=[program]).event()


async def _send_event(event: Event, writer: asyncio.StreamWriter) -> None:
    await asyncio.wait_for(async_write_event(event, writer), IDLE_TIMEOUT)


async def _announce_service(address: str, port: int) -> object:
    """Register the service by zeroconf, for as long as the caller keeps the returned object."""
    from wyoming.zeroconf import HomeAssistantZeroconf

    if ip_address(address).is_loopback or ip_address(address).version != 4:
        raise UserError("--zeroconf needs an IPv4 address that others can reach, such as --uri tcp://0.0.0.0:10300")
    announcer = HomeAssistantZeroconf(port, host=None if ip_address(address).is_unspecified else address)
    announcer.name = f"slu-{announcer.name}-{port}"  # The default name is the machine's, and may be taken.
    await announcer.register_server()
    return announcer
