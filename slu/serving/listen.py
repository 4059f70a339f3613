"""`slu listen`: a JSON line as each command ends."""

import json
import re
import struct
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from numpy.typing import NDArray
from tqdm import tqdm

from ..runtime.audio.files import STANDARD_INPUT
from ..runtime.audio.io import decode_stream
from ..runtime.audio.resampling import PcmDecoder
from ..runtime.audio.vad import compute_level_db
from ..runtime.errors import UserError
from ..runtime.types import SAMPLE_RATE, Decibels, Seconds
from .console import get_standard_input, print_status, require_standard_output
from .handle import ModelHandle
from .listener import Listener, SegmentPrediction

METER_RANGE: Decibels = 70.0
MUTE_WARNING_DELAY: Seconds = 5.0
WAV_HEADER_BYTES = 44
EXPECTED_WAV_FORMAT = struct.pack("<HIIHH", 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16)  # from the channel count onward
AUDIO_FILE_SIGNATURE = re.compile(
    rb"RIFF|RIFX|RF64|riff|fLaC|OggS|FORM|caff|\.snd|#!AMR|ID3[\x02-\x04]|\x1aE\xdf\xa3|\x30\x26\xb2\x75|.{4}ftyp"
    rb"|\xff.*(Xing|Info|LAME|Lavc)",
    re.DOTALL,
)


def listen_to_source(
    handle: ModelHandle, source: str | None, device: str | None, show_abstentions: bool, threshold: float | None
) -> None:
    """Print the commands in `source`: a file, standard input, or for None the microphone `device`."""
    if source and device:
        raise UserError("give a recording or --device, not both")
    require_standard_output()
    chunks: Generator[NDArray]
    if source is None:
        from .microphone import CAPTURE_RATE

        listener = Listener(handle.predictor, CAPTURE_RATE, threshold)
        chunks = _read_microphone(device, listener)
    else:
        listener = Listener(handle.predictor, SAMPLE_RATE, threshold)
        chunks = _read_standard_input() if source == STANDARD_INPUT else decode_stream(Path(source))

    def refresh_predictor(chunks: Iterable[NDArray]) -> Iterator[NDArray]:
        for chunk in chunks:
            listener.predictor = handle.predictor
            yield chunk

    segment = None
    with closing(chunks):
        for segment in listener.listen(refresh_predictor(chunks)):
            _print_segment(segment, show_abstentions)
            handle.report_utterance(segment.waveform, segment.prediction, segment.version)
    if segment is None:
        is_piped = source == STANDARD_INPUT
        print_status(
            f"no speech was found in {'standard input, read as raw 16 kHz 16-bit mono' if is_piped else source}"
        )


def _print_segment(segment: SegmentPrediction, show_abstentions: bool) -> None:
    if show_abstentions or not segment.prediction.abstained:
        tqdm.write(json.dumps(segment.to_dict(), ensure_ascii=False), sys.stdout)
        sys.stdout.flush()
    else:
        print_status(f"no command at {segment.start:.1f} s: {segment.prediction.detail}")


def _read_standard_input() -> Generator[NDArray]:
    """Yield samples as they arrive. A WAV header only adds a click, unless it declares another format."""
    stream = get_standard_input()
    if not (header := stream.read(WAV_HEADER_BYTES)):
        raise UserError("standard input is empty")
    is_expected_wav = header.startswith(b"RIFF") and header[22:36] == EXPECTED_WAV_FORMAT
    if AUDIO_FILE_SIGNATURE.match(header) and not is_expected_wav:
        raise UserError("standard input must be raw 16 kHz 16-bit mono; give other audio as a file")
    decode_pcm = PcmDecoder()
    yield decode_pcm(header)
    while chunk := stream.read1():
        yield decode_pcm(chunk)


def _read_microphone(device: str | None, listener: Listener) -> Generator[NDArray]:
    """Yield the microphone's samples, and show a level meter if standard error is a terminal."""
    from .microphone import CAPTURE_RATE, Microphone

    microphone, silence_duration = Microphone(device), 0.0
    bar = tqdm(total=METER_RANGE, bar_format="|{bar:30}| {desc}", leave=False, miniters=0, disable=None)
    with bar as meter, microphone.start_capture():
        print_status(f"listening to {microphone.name}; Ctrl-C stops")
        for samples, lost_duration in microphone.read_chunks():
            if lost_duration:
                cause = "the machine is too busy, or the output is unread"
                print_status(f"fell behind, and lost {lost_duration:.1f} s of audio: {cause}")
                listener.skip(lost_duration)
            yield samples
            meter.set_description_str("speech" if listener.in_utterance else "      ", refresh=False)
            meter.update(min(max(METER_RANGE + compute_level_db(samples), 0), METER_RANGE - 1) - meter.n)
            previous_duration = silence_duration
            silence_duration = 0.0 if samples.any() else silence_duration + len(samples) / CAPTURE_RATE
            if previous_duration < MUTE_WARNING_DELAY <= silence_duration:
                print_status(f"{microphone.name} sends only silence. Is it muted?")
