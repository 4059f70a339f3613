"""A `build` model beside its peers on the household test commands, each on one core, and its live latencies."""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from wyoming.audio import AudioChunk

from benchmarks import systems
from benchmarks.comparison import compare_systems
from benchmarks.sphinx import create_pocketsphinx_system
from benchmarks.workspace import create_parser
from slu.data.clips import Split, filter_commands, filter_split
from slu.data.sources import read_sources
from slu.grammar.loading import Grammar
from slu.models.parakeet import REPOSITORY
from slu.runtime.audio.io import decode_audio
from slu.runtime.audio.vad import FRAME_SAMPLES, VoiceActivityDetector
from slu.runtime.audio.wav import encode_wav
from slu.runtime.types import SAMPLE_RATE, Waveform
from slu.serving.listener import Listener
from slu.serving.predictor import Predictor, StoredModel
from slu.serving.transcription import TranscriptionOptions, TranscriptionRequest
from slu.settings import CommonSettings

CHUNK_SAMPLES = 512
CLIENT_TIMEOUT = 0.7  # Home Assistant's, in seconds


def match_transcripts(grammar: Grammar, transcribe: Callable[[Waveform], str]) -> systems.System:
    """Return a system that answers if its transcript is a sentence of `grammar`."""

    def recognize_wav(wav: bytes) -> systems.SystemOutput:
        text = re.sub(r"(?i)\bnever mind\b", "nevermind", transcribe(decode_audio(wav)).replace("%", " percent"))
        parses = grammar.parse(text)
        return (parses[0].command if parses else None), bool(parses)

    return lambda wavs: list(map(recognize_wav, wavs))


def create_parakeet_system(grammar: Grammar) -> systems.System:
    import torch
    from transformers import AutoProcessor, ParakeetForTDT

    processor, model = AutoProcessor.from_pretrained(REPOSITORY), ParakeetForTDT.from_pretrained(REPOSITORY)

    @torch.inference_mode()
    def transcribe(waveform: Waveform) -> str:
        inputs = processor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        tokens = model.generate(**inputs, return_dict_in_generate=True).sequences
        return str(processor.batch_decode(tokens, skip_special_tokens=True)[0])

    return match_transcripts(grammar, transcribe)


def create_whisper_base_system(grammar: Grammar, model_directory: Path) -> systems.System:
    from faster_whisper import WhisperModel

    model = WhisperModel(str(model_directory), compute_type="int8", cpu_threads=1)

    def transcribe(waveform: Waveform) -> str:
        segments, _ = model.transcribe(waveform, language="en", beam_size=1, temperature=0, without_timestamps=True)
        return " ".join(segment.text for segment in segments)

    return match_transcripts(grammar, transcribe)


def find_speech_end(waveform: Waveform) -> float:
    """Return the seconds to the end of the last frame of speech. These clips are too noisy to find it by level."""
    detector, frames = VoiceActivityDetector(), waveform[: len(waveform) // FRAME_SAMPLES * FRAME_SAMPLES]
    probabilities = np.array([detector.compute_speech_probability(x) for x in frames.reshape(-1, FRAME_SAMPLES)])
    return float(np.flatnonzero(probabilities >= 0.5)[-1] + 1) * FRAME_SAMPLES / SAMPLE_RATE


def measure_latency(waveform: Waveform, feed: Callable[[Waveform], object], timeout: float) -> float:
    """Return the seconds from the end of speech until `feed` returns something, or has had `timeout` of room tone.

    The clock is simulated: a chunk is fed when it has arrived and the one before it has been processed.
    """
    speech_end = find_speech_end(waveform)
    room_tone = np.resize(waveform[-CHUNK_SAMPLES * 2 :], 3 * SAMPLE_RATE)
    samples, clock = np.concatenate([waveform, room_tone])[: int((speech_end + timeout) * SAMPLE_RATE)], 0.0
    for start in range(0, len(samples), CHUNK_SAMPLES):
        start_time = time.perf_counter()
        output = feed(samples[start : start + CHUNK_SAMPLES])
        clock = max(clock, (start + CHUNK_SAMPLES) / SAMPLE_RATE) + time.perf_counter() - start_time
        if output:
            break
    return clock - speech_end


def measure_wyoming_latency(predictor: Predictor, waveform: Waveform) -> float:
    """Return the seconds from `audio-stop` to the prediction, without the socket."""
    request = TranscriptionRequest(predictor, TranscriptionOptions())

    def feed(samples: Waveform) -> None:
        request.add_chunk(AudioChunk(SAMPLE_RATE, 2, 1, (samples * 32767).astype("<i2").tobytes()))

    backlog = measure_latency(waveform, feed, CLIENT_TIMEOUT) - CLIENT_TIMEOUT
    start_time = time.perf_counter()
    request.finish()
    return backlog + time.perf_counter() - start_time


def main() -> None:
    arguments = create_parser("data", "work", "model").parse_args()
    sources = read_sources(
        [arguments.data / "household/sentences.yaml", arguments.data / "household"], CommonSettings().cache_dir, False
    )
    grammar = sources.grammar
    assert grammar
    clips = filter_commands(filter_split(sources.complete_labels(grammar.automaton, "en").recordings, Split.TEST))
    systems.convert_whisper(arguments.work / "whisper-base", "openai/whisper-base")
    factories = {
        "slu, through pyfunc": partial(systems.create_pyfunc_system, str(arguments.model)),
        "transformers' Parakeet": partial(create_parakeet_system, grammar),
        "faster-whisper base": partial(create_whisper_base_system, grammar, arguments.work / "whisper-base"),
        "PocketSphinx": partial(create_pocketsphinx_system, grammar.strict, False),
    }
    rows = compare_systems(factories, {"clean": [(encode_wav(clip.read()), clip.command) for clip in clips]})
    rows["served"] = rows["right"] * rows["answered"] / 100
    print(
        rows.groupby("system", sort=False)
        .agg({"ms": "median", "served": "mean", "answered": "mean", "megabytes": "max"})
        .round()
    )

    predictor = Predictor(StoredModel.read(arguments.model))
    latencies = {
        "listen": [measure_latency(clip.read(), Listener(predictor).feed, 3.0) for clip in clips],
        "wyoming": [measure_wyoming_latency(predictor, clip.read()) for clip in clips],
    }
    for name, seconds in latencies.items():
        print(f"{name}, on all cores: median {1000 * np.median(seconds):.0f} ms")


if __name__ == "__main__":
    main()
