"""Our models and their peers behind one interface, from WAV files to the best command and whether it was accepted.

Each system imports its libraries when it is created, so that a worker's memory use is that system's own.
"""

import io
import json
import os
import re
import time
import wave
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from slu.runtime.grammar.command import Command

SystemOutput = tuple[Command | None, bool]
System = Callable[[Sequence[bytes]], list[SystemOutput]]
SystemFactory = Callable[[], System]

MIN_FUZZY_MATCH_SCORE = 80  # of 100

_worker_system: System


def create_worker(create_system: SystemFactory) -> ProcessPoolExecutor:
    """Return a process on one core that holds one system. Unlike multiprocessing, loky imports nothing else in it."""
    return ProcessPoolExecutor(
        1, initializer=_initialize_worker, initargs=(create_system,), env={"OMP_NUM_THREADS": "1"}
    )


def _initialize_worker(create_system: SystemFactory) -> None:
    global _worker_system  # noqa: PLW0603
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    _worker_system = create_system()


def time_batches(batches: Sequence[Sequence[bytes]]) -> list[tuple[float, Command | None, bool]]:
    """Run the worker's system. Return, for each WAV file, the mean seconds per file in its batch, and its output."""
    results = []
    for wavs in batches:
        start_time = time.perf_counter()
        outputs = _worker_system(wavs)
        seconds_per_file = (time.perf_counter() - start_time) / len(wavs)
        results += [(seconds_per_file, *output) for output in outputs]
    return results


def get_resident_megabytes() -> float:
    return float(psutil.Process().memory_info().rss / 1e6)


def read_pcm(wav: bytes) -> bytes:
    with wave.open(io.BytesIO(wav)) as reader:
        return reader.readframes(reader.getnframes())


def create_pyfunc_system(model_directory: str) -> System:
    import mlflow
    import pandas as pd

    model = mlflow.pyfunc.load_model(model_directory)
    threshold = model.metadata.signature.params.params[0].default

    def recognize_wavs(wavs: Sequence[bytes]) -> list[SystemOutput]:
        # At a threshold of 0, a clip that the model would abstain on still has its slots.
        rows = model.predict(pd.DataFrame({"audio": wavs}), {"threshold": 0.0})
        return [
            (intent and Command(intent).with_slots(json.loads(slots).items()), bool(intent) and confidence >= threshold)
            for intent, _best_guess, confidence, *_, slots, _text, _transcript in rows.to_numpy()
        ]

    return recognize_wavs


def create_predictor_system(model_directory: str) -> System:
    """Return a system whose commands have an intent and no slots."""
    from slu.serving.predictor import Predictor, StoredModel

    predictor = Predictor(StoredModel.read(Path(model_directory)))

    def recognize_wav(wav: bytes) -> SystemOutput:
        prediction = predictor.predict(wav)
        return (Command(prediction.best_guess) if prediction.best_guess else None), not prediction.abstained

    return lambda wavs: list(map(recognize_wav, wavs))


def convert_whisper(output_directory: Path, repository: str = "openai/whisper-tiny") -> None:
    """Convert `repository` to CTranslate2's int8 format, unless `output_directory` exists."""
    from ctranslate2.converters import TransformersConverter

    if not output_directory.exists():
        converter = TransformersConverter(repository, copy_files=["tokenizer.json"])
        converter.convert(str(output_directory), quantization="int8")


def create_whisper_system(phrases: Sequence[str], model_directory: str) -> System:
    """Return a system that is prompted with `phrases`, and answers with the one that is nearest to its transcript.

    Decoding is greedy and in English, without timestamps or temperature fallback.
    """
    from faster_whisper import WhisperModel
    from rapidfuzz import process

    model = WhisperModel(model_directory, compute_type="int8", cpu_threads=1)

    def recognize_wav(wav: bytes) -> SystemOutput:
        segments, _ = model.transcribe(
            np.frombuffer(read_pcm(wav), np.int16).astype(np.float32) / 32768,
            language="en",
            beam_size=1,
            temperature=0,
            without_timestamps=True,
            initial_prompt=", ".join(phrases) + ".",
            max_new_tokens=2 * max(len(phrase.split()) for phrase in phrases) + 2,
        )
        transcript = re.sub(r"[^\w ]", "", " ".join(segment.text for segment in segments)).strip().lower()
        best_match = process.extractOne(transcript, phrases)
        if not (best_match and transcript):
            return None, False
        phrase, score, _ = best_match
        return Command(phrase), score >= MIN_FUZZY_MATCH_SCORE

    return lambda wavs: list(map(recognize_wav, wavs))
