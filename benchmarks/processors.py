"""How many of a model's decisions change on an older x86 processor, which QEMU emulates.

    python -m benchmarks.processors DATA_DIRECTORY WORK_DIRECTORY [--case en] [--cpu Haswell]

It uses the models of `benchmarks.accuracy`, and needs `qemu-x86_64`, from Debian's qemu-user.
"""

import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd

from benchmarks.accuracy import CASES
from benchmarks.sentences import load_clips
from benchmarks.workspace import create_parser, use_store
from slu.augmentation.noise import load_noise
from slu.augmentation.trials import build_mixed_snr_trials
from slu.data.clips import filter_commands
from slu.runtime.audio.wav import encode_wav


def main() -> None:
    parser = create_parser("data_directory", "work_directory")
    parser.add_argument("--case", default="en", choices=CASES)
    parser.add_argument("--cpu", default="Haswell", help="see qemu-x86_64 -cpu help (default: AVX2 without VNNI)")
    arguments = parser.parse_args()
    use_store(arguments.work_directory)
    model_directory = Path(mlflow.artifacts.download_artifacts(f"models:/{arguments.case}@staging"))
    noise = load_noise(arguments.data_directory / "esc50")
    clips = filter_commands(load_clips(arguments.data_directory / CASES[arguments.case].manifest))
    trials = build_mixed_snr_trials(clips, noise)
    with TemporaryDirectory() as input_directory:
        for index, trial in enumerate(trials):
            Path(input_directory, f"{index:05}.wav").write_bytes(encode_wav(trial.render(noise)))
        predict_command = [sys.executable, str(model_directory / "device.py"), "predict", input_directory]
        native_rows, emulated_rows = (
            pd.read_csv(io.BytesIO(subprocess.check_output(command)), keep_default_na=False)
            for command in (predict_command, ["qemu-x86_64", "-cpu", arguments.cpu, *predict_command])
        )
    differences = (native_rows["confidence"] - emulated_rows["confidence"]).abs()
    print(
        f"Confidence moved by {differences.median():.4f} (median), {differences.quantile(0.99):.3f} (p99) "
        f"and {differences.max():.3f}."
    )
    print(f"Of {len(trials)} decisions, {(native_rows['intent'] != emulated_rows['intent']).sum()} changed.")
    expected_intents = [trial.clip.intent for trial in trials]
    for processor, rows in {"Native": native_rows, arguments.cpu: emulated_rows}.items():
        is_answered = ~rows["abstained"]
        error_count = (is_answered & (rows["intent"] != expected_intents)).sum()
        print(f"{processor}: {is_answered.sum()} answered, {error_count} with the wrong intent")


if __name__ == "__main__":
    main()
