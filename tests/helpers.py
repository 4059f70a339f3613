"""Building audio and models, running subprocesses and reading runs. All speech in the tests is synthetic."""

import io
import os
import subprocess
import sys
from pathlib import Path

import av
import mlflow
import numpy as np
import pandas as pd
import pytest

from slu.data.clips import Clip
from slu.runtime.artifact.card import Certificate, ModelCard, Provenance
from slu.runtime.artifact.files import StoredModel
from slu.runtime.confidence import Calibration
from slu.runtime.grammar.command import Command
from slu.runtime.hashing import compute_digest
from slu.runtime.types import SAMPLE_RATE

PROJECT_ROOT = Path(__file__).parents[1]
HOUSEHOLD_YAML = PROJECT_ROOT / "examples" / "household.yaml"
FORMAT_1 = PROJECT_ROOT / "tests" / "format-1"
FORMAT_2 = PROJECT_ROOT / "tests" / "format-2"
# The intents are edge cases: a YAML boolean, a spreadsheet formula with dollar signs, and right-to-left text.
PHRASES_BY_INTENT = {"no": "absolutely not", "=play $5$": "play music", "افتح": "open the window"}


def generate_tone(frequency_hz=440.0, seconds=0.5, sample_rate=SAMPLE_RATE):
    sample_indices = np.arange(int(seconds * sample_rate))
    return (0.3 * np.sin(2 * np.pi * frequency_hz * sample_indices / sample_rate)).astype(np.float32)


def encode_audio(samples, sample_rate=SAMPLE_RATE, container="wav", codec="pcm_s16le"):
    """Return the bytes of an audio file with `samples`, of shape (samples,) or (channels, samples)."""
    samples = np.atleast_2d(samples).astype(np.float32)
    layout, buffer = ("mono", "stereo")[len(samples) - 1], io.BytesIO()
    with av.open(buffer, "w", container) as file:
        stream = file.add_stream(codec, rate=sample_rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
        frame.sample_rate, frame.pts = sample_rate, 0
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return buffer.getvalue()


def write_file(path, content):
    """Write `content`, text or bytes, creating any parent directories. Return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def build_clip(name, intent="go", **fields):
    """Return a clip of a 0.5 s tone, whose digest is that of `name`. With `intent=None` it is a non-command."""
    return Clip(str(name), compute_digest(name), 0.5, generate_tone, command=intent and Command(intent), **fields)


def build_model(intents, recognizer_config, files):
    """Return an uncalibrated model with no history."""
    provenance = Provenance("test", "baseline", "logmel", None, "", {})
    card = ModelCard(
        intents, ["quiet"], recognizer_config, Calibration("softmax"), Certificate(False, 0.02), provenance
    )
    return StoredModel(card, files)


def build_environment(**variables):
    """Return `os.environ` without slu's and MLflow's settings, with this interpreter first on PATH, and `variables`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SLU_", "MLFLOW_"))}
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    overrides = {name: str(value) for name, value in variables.items()}
    return inherited | {"PATH": search_path, "MLFLOW_DISABLE_TELEMETRY": "true"} | overrides


def run_process(*command, cwd=None, stdin=None, **variables):
    """Run `command` with the bytes `stdin` and the environment `variables`. The result's output is decoded."""
    arguments, environment = list(map(str, command)), build_environment(**variables)
    process = subprocess.run(arguments, cwd=cwd, env=environment, input=stdin, capture_output=True, check=False)
    return subprocess.CompletedProcess(command, process.returncode, process.stdout.decode(), process.stderr.decode())


def run_entry_point(entry_point, cwd, cache_directory, variables=None, **parameters):
    """Run `entry_point` through `mlflow run`, with its `parameters` and the environment `variables`."""
    options = [part for name, value in parameters.items() for part in ("-P", f"{name}={value}")]
    command = ("mlflow", "run", PROJECT_ROOT, "-e", entry_point, "--env-manager", "local", *options)
    return run_process(*command, cwd=cwd, SLU_CACHE_DIR=cache_directory, **variables or {})


def get_latest_run(client, step):
    return client.search_runs(["0"], f"tags.step = '{step}'", order_by=["start_time DESC"])[0]


def get_child_runs(client, run):
    """Return the children of `run` by run name, in the order in which they started."""
    children = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{run.info.run_id}'", order_by=["start_time"])
    return {child.info.run_name: child for child in children}


def get_description(run):
    return run.data.tags["mlflow.note.content"]


def list_artifacts(client, run, directory):
    """Return the set of file names in `directory`, a top-level artifact directory of `run`."""
    return {file.path.partition("/")[2] for file in client.list_artifacts(run.info.run_id, directory)}


def read_table(run, artifact_path):
    """Return a CSV artifact of `run`, with empty cells as empty strings."""
    text = mlflow.artifacts.load_text(f"{run.info.artifact_uri}/{artifact_path}")
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def predict_with_spark(model_directory, clips, monkeypatch):
    """Return the Spark UDF's row for each of `clips`, the bytes of audio files. Skip the test without pyspark."""
    sql = pytest.importorskip("pyspark.sql", reason="needs the spark extra and Java")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    with sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate() as spark:
        udf = mlflow.pyfunc.spark_udf(spark, model_directory, env_manager="local")
        frame = spark.createDataFrame([(clip,) for clip in clips], "audio binary")
        return [row.asDict() for row in frame.select(udf("audio").alias("prediction")).select("prediction.*").collect()]
