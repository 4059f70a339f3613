"""Time one model through `slu predict`, pyfunc and HTTP, on 1, 8 and 30 s clips, singly and in batches.

    python -m benchmarks.interfaces WORK_DIRECTORY MODEL_URI

It ends with a soak test of a server on loopback: 5,000 requests from four clients. Needs the `peers` extra.
"""

import base64
import os
import subprocess
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import mlflow
import numpy as np
import pandas as pd
import psutil
import requests

from benchmarks.server import run_server
from benchmarks.workspace import create_parser, use_store
from slu.runtime.audio.wav import encode_wav
from slu.runtime.types import SAMPLE_RATE

CLIP_SECONDS = (1, 8, 30)
BATCH_SIZES = (1, 32)
CLIENT_COUNT, STAGE_COUNT, REQUESTS_PER_STAGE = 4, 5, 1000


def request_predictions(session: requests.Session, address: str, wavs: Sequence[bytes]) -> list[dict[str, object]]:
    body = {"dataframe_records": [{"audio": base64.b64encode(wav).decode()} for wav in wavs]}
    response = session.post(f"{address}/invocations", json=body, timeout=120)
    response.raise_for_status()
    return list(response.json()["predictions"])


def measure_median_ms(function: Callable[[], object], repeat_count: int) -> float:
    return 1000 * float(np.median(timeit.repeat(function, number=1, repeat=repeat_count)))


def generate_noise_wavs(seconds: int, clip_count: int) -> list[bytes]:
    """Return WAV files of white noise. Latency depends only on length, and none of this is trimmed as silence."""
    waveforms = np.random.default_rng(0).normal(0, 0.1, (clip_count, seconds * SAMPLE_RATE)).astype(np.float32)
    return list(map(encode_wav, waveforms))


def run_soak_test(address: str, server: psutil.Process, expected_confidences: dict[bytes, float]) -> None:
    """Print each stage's request rate, the count of unexpected confidences, and the memory of `server`'s children."""

    def count_mismatches(_client_index: int) -> int:
        wavs = islice(cycle(expected_confidences), REQUESTS_PER_STAGE // CLIENT_COUNT)
        with requests.Session() as session:
            return sum(
                request_predictions(session, address, [wav])[0]["confidence"] != expected_confidences[wav]
                for wav in wavs
            )

    for stage in range(1, STAGE_COUNT + 1):
        start_time = perf_counter()
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            mismatch_count = sum(pool.map(count_mismatches, range(CLIENT_COUNT)))
        request_rate = REQUESTS_PER_STAGE / (perf_counter() - start_time)
        megabytes = sum(child.memory_info().rss for child in server.children(recursive=True)) / 1e6
        print(
            f"{stage * REQUESTS_PER_STAGE} requests: {request_rate:.0f} a second, {mismatch_count} answers differ, "
            f"{megabytes:.0f} MB"
        )


def main() -> None:
    parser = create_parser("work_directory")
    parser.add_argument("model_uri")
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    model_directory = mlflow.artifacts.download_artifacts(arguments.model_uri)
    model, session = mlflow.pyfunc.load_model(model_directory), requests.Session()
    run_command = partial(subprocess.run, check=True, capture_output=True)
    print(f"Stored model: {sum(path.stat().st_size for path in Path(model_directory).rglob('*')) / 1e6:.1f} MB")
    print(f"slu --help: {measure_median_ms(partial(run_command, ['slu', '--help']), 5):.0f} ms")
    server_command = ["mlflow", "models", "serve", "-m", model_directory, "--env-manager", "local"]
    with run_server(server_command, arguments.work_directory, os.environ) as (address, pid):
        latencies = {}
        for seconds, batch_size in product(CLIP_SECONDS, BATCH_SIZES):
            wavs, repeat_count = generate_noise_wavs(seconds, batch_size), max(2, 100 // (seconds * batch_size))
            with TemporaryDirectory() as input_directory:
                for index, wav in enumerate(wavs):
                    Path(input_directory, f"{index}.wav").write_bytes(wav)
                predict_command = ["slu", "predict", model_directory, input_directory]
                latencies[f"{batch_size} x {seconds} s"] = {
                    "pyfunc": measure_median_ms(partial(model.predict, pd.DataFrame({"audio": wavs})), repeat_count),
                    "HTTP": measure_median_ms(partial(request_predictions, session, address, wavs), repeat_count),
                    "slu predict": measure_median_ms(partial(run_command, predict_command), min(repeat_count, 3)),
                }
        print("Milliseconds a call", pd.DataFrame(latencies).T.round(1).to_string(), sep="\n")
        wavs = generate_noise_wavs(seconds=1, clip_count=10)
        confidences = model.predict(pd.DataFrame({"audio": wavs}))["confidence"]
        run_soak_test(address, psutil.Process(pid), dict(zip(wavs, confidences, strict=True)))


if __name__ == "__main__":
    main()
