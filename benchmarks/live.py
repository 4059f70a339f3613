"""Real commands in long streams, beside PocketSphinx with its own endpointer: accuracy, wrong actions, delay and CPU.

    python -m benchmarks.live DATA_DIRECTORY WORK_DIRECTORY [CASE ...]

It uses the models that `benchmarks.accuracy` registered in WORK_DIRECTORY. Needs the `peers` extra.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy import CASES
from benchmarks.sentences import load_clips
from benchmarks.sphinx import create_pocketsphinx_system
from benchmarks.streams import PCM_SCALE, Stream, build_stream, concatenate_speech
from benchmarks.workspace import create_parser, use_store
from slu.augmentation.generated_noise import generate_white_noise
from slu.data.clips import Split, filter_commands
from slu.grammar.loading import read_grammar
from slu.runtime.audio.io import decode_head
from slu.runtime.audio.wav import encode_wav
from slu.runtime.grammar.command import Command
from slu.runtime.hashing import create_rng
from slu.runtime.prediction import Prediction
from slu.runtime.types import SAMPLE_RATE, Seconds, Waveform
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor
from slu.tracking import registry

CHUNK_SAMPLES = 512
MAX_COMMAND_COUNT = 200
END_TOLERANCE: Seconds = 2.0  # A detection matches a clip if its speech ends less than this long after the clip.


class Detection(NamedTuple):
    """An accepted command, with the stream times at which its speech ended and at which it was emitted."""

    command: Command
    speech_end: Seconds
    emission_time: Seconds


@dataclass(frozen=True)
class StreamingSystem:
    recognize_clip: Callable[[Waveform], Command | None]
    detect_commands: Callable[[Waveform], Iterator[Detection]]


def create_slu_system(predictor: Predictor) -> StreamingSystem:
    def to_command(prediction: Prediction) -> Command | None:
        return Command(prediction.intent).with_slots((prediction.slots or {}).items()) if prediction.intent else None

    def recognize_clip(waveform: Waveform) -> Command | None:
        return to_command(predictor.predict(waveform, sample_rate=SAMPLE_RATE))

    def detect_commands(samples: Waveform) -> Iterator[Detection]:
        listener = Listener(predictor)
        for end in range(CHUNK_SAMPLES, len(samples), CHUNK_SAMPLES):
            start_time = time.perf_counter()
            for segment in listener.feed(samples[end - CHUNK_SAMPLES : end]):
                if command := to_command(segment.prediction):
                    yield Detection(command, segment.end, end / SAMPLE_RATE + time.perf_counter() - start_time)

    return StreamingSystem(recognize_clip, detect_commands)


def create_peer_system(sentences_file: Path) -> StreamingSystem:
    """Return PocketSphinx. It decodes each utterance whole, its most accurate mode, and its delay omits that time."""
    from pocketsphinx import Endpointer

    recognize_wavs = create_pocketsphinx_system(read_grammar([sentences_file], "en", []).strict, use_lattice=False)

    def recognize_clip(waveform: Waveform) -> Command | None:
        command, _ = recognize_wavs([encode_wav(waveform)])[0]
        return command

    def detect_commands(samples: Waveform) -> Iterator[Detection]:
        endpointer, speech_frames = Endpointer(), []
        pcm = (samples.clip(-1, 1) * PCM_SCALE).astype(np.int16)
        frame_samples = endpointer.frame_bytes // pcm.itemsize
        for end in range(frame_samples, len(pcm), frame_samples):
            if (speech_frame := endpointer.process(pcm[end - frame_samples : end].tobytes())) is not None:
                speech_frames.append(np.frombuffer(speech_frame, np.int16) / np.float32(PCM_SCALE))
            if speech_frames and not endpointer.in_speech:
                if command := recognize_clip(np.concatenate(speech_frames)):
                    yield Detection(command, endpointer.speech_end, end / SAMPLE_RATE)
                speech_frames = []

    return StreamingSystem(recognize_clip, detect_commands)


def load_talk_waveforms(data_directory: Path, split: str | None) -> list[Waveform]:
    """Return the recordings of the `talk` corpus in `split`, or all of them for None."""
    talk_directory = data_directory / "talk"
    rows = pd.read_csv(talk_directory / "manifest.csv")
    return [decode_head(talk_directory / row.path, 60) for row in rows.itertuples() if split in (None, row.split)]


def build_streams(data_directory: Path, manifest: str, split: Split) -> dict[str, Stream]:
    """Return a stream of the commands of `manifest` for each background."""
    clips = filter_commands(load_clips(data_directory / manifest, split))
    commands = [(clip.read(), clip.command) for clip in clips[:: len(clips) // MAX_COMMAND_COUNT + 1]]
    white_noise, talk = generate_white_noise(create_rng("hiss")), load_talk_waveforms(data_directory, split)
    kitchen_noise = decode_head(data_directory / "coffee-orders" / "kitchen-noise.flac", 3600)
    return {
        "quiet": build_stream(commands, white_noise, snr=40),
        "kitchen noise 10 dB down": build_stream(commands, kitchen_noise, snr=10),
        "talk 15 dB down": build_stream(commands, concatenate_speech(talk), snr=15),
        "in turns with talk": build_stream(commands, white_noise, snr=40, interleaved_speech=talk),
    }


def evaluate_stream(system: StreamingSystem, stream: Stream) -> dict[str, float]:
    """Return the metrics of `system` on `stream` and, for comparison, on its commands cut out as clips."""
    start_cpu_seconds = time.process_time()
    detections = list(system.detect_commands(stream.samples))
    cpu_seconds = time.process_time() - start_cpu_seconds
    delays = _compute_delays(detections, stream)
    metrics = {"wrong actions": len(detections) - len(delays), "CPU %": 100 * cpu_seconds / stream.seconds}
    if stream.segments:
        clip_results = [
            (system.recognize_clip(stream.get_segment_samples(segment)), segment.command) for segment in stream.segments
        ]
        metrics |= {
            "right": 100 * len(delays) / len(stream.segments),
            "right, cut out": 100 * np.mean([predicted == expected for predicted, expected in clip_results]),
            "wrong, cut out": sum(predicted not in (None, expected) for predicted, expected in clip_results),
            "median ms": 1000 * float(np.median(delays or [np.nan])),
        }
    return metrics | {"commands": len(stream.segments), "minutes": stream.seconds / 60}


def _compute_delays(detections: Sequence[Detection], stream: Stream) -> list[Seconds]:
    """Return the delay of the first correct detection of each command that has one."""
    delays = []
    for segment in stream.segments:
        for detection in detections:
            is_in_segment = segment.start < detection.speech_end < segment.end + END_TOLERANCE
            if is_in_segment and detection.command == segment.command:
                delays.append(detection.emission_time - segment.speech_end)
                break
    return delays


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("cases", nargs="*", default=["numbers", "orders", "en"])
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    data_directory = arguments.data_directory
    faint_noise = np.resize(generate_white_noise(create_rng("hiss")), 300 * SAMPLE_RATE) * np.float32(1e-3)
    non_command_streams = {
        "talk alone": Stream(concatenate_speech(load_talk_waveforms(data_directory, None)), []),
        "hiss alone": Stream(faint_noise, []),
    }
    for name in arguments.cases:
        case = CASES[name]
        model, _ = registry.read_model(f"models:/{name}@staging")
        factories = {"ours": partial(create_slu_system, Predictor(model))}
        if case.sentences:
            factories["PocketSphinx"] = partial(create_peer_system, data_directory / case.sentences)
        streams = build_streams(data_directory, case.manifest, Split.TEST) | non_command_streams
        metrics = {
            (condition, system_name): evaluate_stream(create_system(), stream)
            for condition, stream in streams.items()
            for system_name, create_system in factories.items()
        }
        print(name, pd.DataFrame(metrics).T.round(1).to_string(na_rep="-"), sep="\n", flush=True)


if __name__ == "__main__":
    main()
