"""`slu listen`: a JSON line as each command ends."""

import json
import struct
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from numpy.typing import NDArray
from tqdm import tqdm

from ..runtime.activity import decibels
from ..runtime.decode import Decibels, Seconds, decode_stream
from ..runtime.errors import UserError
from ..runtime.files import STANDARD_INPUT
from ..runtime.samples import SAMPLE_RATE, Pcm
from .listener import Heard, Listener
from .served import Served, say

METER_RANGE: Decibels = 70.0
MUTED_AFTER: Seconds = 5.0


def run(served: Served, source: str | None, device: str | None, show_all: bool, threshold: float | None) -> None:
    if source and device:
        raise UserError("give a recording or --device, not both")
    chunks: Generator[NDArray]
    if source is None:
        from .microphone import RATE

        listener = Listener(served.predictor, RATE, threshold)
        chunks = _from_microphone(device, listener)
    else:
        listener = Listener(served.predictor, SAMPLE_RATE, threshold)
        chunks = _from_standard_input() if source == STANDARD_INPUT else decode_stream(Path(source))

    def with_the_latest_model(chunks: Iterable[NDArray]) -> Iterator[NDArray]:
        for chunk in chunks:
            listener.predictor = served.predictor
            yield chunk

    with closing(chunks):
        for heard in listener.listen(with_the_latest_model(chunks)):
            _show(heard, show_all)


def _show(heard: Heard, show_all: bool) -> None:
    if show_all or not heard.prediction.abstained:
        tqdm.write(json.dumps(heard.fields(), ensure_ascii=False), sys.stdout)
        sys.stdout.flush()
    else:
        say(f"no command at {heard.start:.1f} s: {heard.prediction.detail}")


def _from_standard_input() -> Generator[NDArray]:
    """As soon as it comes. A WAV header is only a click, but one that states another format would be misheard."""
    data = sys.stdin.buffer.read(44)
    if data.startswith(b"RIFF") and data[22:32] != struct.pack("<HII", 1, SAMPLE_RATE, 2 * SAMPLE_RATE):
        raise UserError("standard input must be raw 16 kHz 16-bit mono; give other audio as a file")
    pcm = Pcm()
    yield pcm(data)
    while more := sys.stdin.buffer.read1():  # type: ignore[union-attr]
        yield pcm(more)


def _from_microphone(device: str | None, listener: Listener) -> Generator[NDArray]:
    """With a level meter, if standard error is a terminal."""
    from .microphone import RATE, Microphone

    microphone, silent_for = Microphone(device), 0.0
    bar = tqdm(total=METER_RANGE, bar_format="|{bar:30}| {desc}", leave=False, miniters=0, disable=None)
    with bar as meter, microphone.recording():
        say(f"listening to {microphone.name}; Ctrl-C stops")
        for samples, lost in microphone.chunks():
            if lost:
                say(f"fell behind, and lost {lost:.1f} s of audio: the machine is too busy, or the output is unread")
                listener.skip(lost)
            yield samples
            meter.set_description_str("speech" if listener.in_utterance else "      ", refresh=False)
            meter.update(min(max(METER_RANGE + decibels(samples), 0), METER_RANGE - 1) - meter.n)
            before, silent_for = silent_for, 0.0 if samples.any() else silent_for + len(samples) / RATE
            if before < MUTED_AFTER <= silent_for:
                say(f"{microphone.name} sends only silence. Is it muted?")
