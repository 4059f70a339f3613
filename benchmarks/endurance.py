"""Pipe a day of commands, noise and talk to a model's `device.py listen` at full speed, and report its memory use.

    python -m benchmarks.endurance DATA_DIRECTORY WORK_DIRECTORY [--case numbers] [--hours 24]

It builds an environment from the model's requirements, and uses the models of `benchmarks.accuracy`.
"""

import subprocess
import time
import venv
from itertools import cycle
from pathlib import Path

import mlflow
import numpy as np
import psutil

from benchmarks.accuracy import CASES
from benchmarks.live import build_streams, load_talk_waveforms
from benchmarks.streams import PCM_SCALE, concatenate_speech
from benchmarks.workspace import create_parser, use_store
from slu.data.clips import Split
from slu.runtime.types import SAMPLE_RATE

SAMPLES_PER_HOUR = 3600 * SAMPLE_RATE


def create_device_environment(model_directory: Path, environment_directory: Path) -> Path:
    """Install the model's device requirements, print their size without and with PyAV, and return the interpreter."""
    python = environment_directory / "bin" / "python"
    venv.create(environment_directory, clear=True, with_pip=True)
    for file_name in ("requirements-listen.txt", "requirements-device.txt"):
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", model_directory / file_name], check=True)
        print(
            f"{file_name}: {measure_directory_megabytes(environment_directory):.0f} MB, "
            f"and the model {measure_directory_megabytes(model_directory):.0f} MB"
        )
    return python


def measure_directory_megabytes(directory: Path) -> float:
    return sum(path.lstat().st_size for path in directory.rglob("*")) / 1e6


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("--case", default="numbers", choices=CASES)
    parser.add_argument("--hours", type=int, default=24)
    arguments = parser.parse_args()
    data_directory, work_directory = arguments.data_directory, arguments.work_directory
    use_store(work_directory)
    model_directory = Path(mlflow.artifacts.download_artifacts(f"models:/{arguments.case}@staging"))
    python = create_device_environment(model_directory, work_directory / "device")

    streams = build_streams(data_directory, CASES[arguments.case].manifest, Split.TEST)
    waveforms = [stream.samples for stream in streams.values()]
    waveforms.append(concatenate_speech(load_talk_waveforms(data_directory, Split.TEST)))
    command = [python, model_directory / "device.py", "listen", "-", "--all"]
    output_file, rng, start_time = work_directory / "endurance.jsonl", np.random.default_rng(0), time.perf_counter()
    with output_file.open("w") as output, psutil.Popen(command, stdin=subprocess.PIPE, stdout=output) as process:
        sample_count = 0
        for waveform in cycle(waveforms):
            # The random offset and gain make every repetition different.
            samples = waveform[rng.integers(SAMPLE_RATE) :] * rng.uniform(0.2, 1.0)
            process.stdin.write((samples.clip(-1, 1) * PCM_SCALE).astype("<i2").tobytes())
            previous_hour = sample_count // SAMPLES_PER_HOUR
            sample_count += len(samples)
            hour = sample_count // SAMPLES_PER_HOUR
            if hour > previous_hour:
                print(f"hour {hour}: {process.memory_info().rss / 1e6:.0f} MB", flush=True)
            if hour >= arguments.hours:
                break
    utterance_count = len(output_file.read_text().splitlines())
    print(f"{utterance_count} utterances in {(time.perf_counter() - start_time) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
