"""`slu wyoming`: speech to text for Home Assistant. The protocol has no authentication, so every client has limits."""

import asyncio
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlparse

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from ..runtime.answer import Prediction
from ..runtime.decode import Seconds
from ..runtime.errors import UserError
from .served import Served, say
from .transcription import Transcription

MOST_CLIENTS = 32
MOST_BYTES = 8 * 2**20  # in an event's data or payload
LONGEST_STALL: Seconds = 10.0
LONGEST_REQUEST: Seconds = 60.0
# What the protocol's parser and our own raise when an event holds nonsense.
NONSENSE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def run(served: Served, uri: str, zeroconf: bool, end_early: bool, threshold: float | None) -> None:
    asyncio.run(Service(served, threshold, end_early).serve(*_address(uri), zeroconf))


def _address(uri: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlparse(uri)
        if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
            return parts.hostname, parts.port
    raise UserError(f"--uri must have the form tcp://HOST:PORT, not {uri!r}")


class _Limited:
    """A reader that will not gather more than `MOST_BYTES`, whatever length an event claims."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > MOST_BYTES:
            raise ValueError
        return await self._reader.readexactly(count)


class Service:
    def __init__(self, served: Served, threshold: float | None, end_early: bool) -> None:
        self._served, self._threshold, self._end_early = served, threshold, end_early
        self._clients = 0

    async def serve(self, host: str, port: int, zeroconf: bool) -> None:
        server = await asyncio.start_server(self._connected, host, port)
        address, port = server.sockets[0].getsockname()[:2]
        try:
            if zeroconf:
                self._announcer = await _announce(address, port)
            warning = "" if ip_address(address).is_loopback else ", to anyone who can reach it"
            say(f"serving {self._served.predictor.card.provenance.name} at tcp://{host}:{port}{warning}")
            await asyncio.Event().wait()
        finally:
            server.close()  # Without waiting for clients, who may never leave.

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients += 1
        try:
            if self._clients > MOST_CLIENTS:
                raise UserError(f"there are already {MOST_CLIENTS} clients")
            while await asyncio.wait_for(self._request(reader, writer), LONGEST_REQUEST):
                pass
        except NONSENSE as error:
            cause = str(error) if isinstance(error, UserError) else "an event could not be understood"
            say(f"dropped a client: {cause}")
            with suppress(OSError, TimeoutError):
                await _send(Error(cause).event(), writer)
        except TimeoutError:
            say("dropped a client that stalled, or never stopped")
        except (OSError, EOFError, asyncio.CancelledError):
            pass
        finally:
            self._clients -= 1
            writer.transport.abort()

    async def _request(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Handle events up to the end of some audio. Returns whether the client is still there."""
        transcription = self._transcription()
        while event := await asyncio.wait_for(async_read_event(_Limited(reader)), LONGEST_STALL):  # type: ignore[arg-type]
            if Describe.is_type(event.type):
                await _send(self._info(), writer)
            elif Ping.is_type(event.type):
                await _send(Pong(Ping.from_event(event).text).event(), writer)
            elif Transcribe.is_type(event.type) or AudioStart.is_type(event.type):
                transcription = self._transcription()
            elif AudioChunk.is_type(event.type):
                await _answer(await asyncio.to_thread(transcription.add, AudioChunk.from_event(event)), writer)
            elif AudioStop.is_type(event.type):
                await _answer(await asyncio.to_thread(transcription.finish), writer)
                return True
        return False

    def _transcription(self) -> Transcription:
        return Transcription(self._served.predictor, self._threshold, self._end_early)

    def _info(self) -> Event:
        provenance, maker = self._served.predictor.card.provenance, Attribution("slu", "")
        language = (provenance.language or "en").replace("_", "-")
        model = AsrModel(provenance.name, maker, True, "Voice commands", None, [language])
        program = AsrProgram(
            "slu",
            maker,
            installed=True,
            description="Hears its own sentences, and abstains on all else",
            version=None,
            models=[model],
            requires_external_vad=not self._end_early,
            prefers_auto_gain_enabled=False,  # Either would hide which voice is the nearest.
            prefers_noise_reduction_enabled=False,
        )
        return Info(asr=[program]).event()


async def _answer(prediction: Prediction | None, writer: asyncio.StreamWriter) -> None:
    if prediction:
        text = prediction.text or prediction.intent or ""
        say(f"heard {text!r}" if text else f"no command: {prediction.detail}")
        await _send(Transcript(text).event(), writer)


async def _send(event: Event, writer: asyncio.StreamWriter) -> None:
    await asyncio.wait_for(async_write_event(event, writer), LONGEST_STALL)


async def _announce(address: str, port: int) -> object:
    """The announcement lasts as long as the result is kept."""
    from wyoming.zeroconf import HomeAssistantZeroconf

    if ip_address(address).is_loopback or ip_address(address).version != 4:
        raise UserError("--zeroconf needs an IPv4 address that others can reach, such as --uri tcp://0.0.0.0:10300")
    announcer = HomeAssistantZeroconf(port, host=None if ip_address(address).is_unspecified else address)
    announcer.name = f"slu-{announcer.name}-{port}"  # Its default, the machine's, may be another service's too.
    await announcer.register_server()
    return announcer
