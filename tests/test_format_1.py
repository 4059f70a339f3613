"""Models that the first release stored: a `logmel` one that is committed, and a `whisper` one made by its own code."""

import sys

import mlflow
import pandas as pd
import pytest

from slu.cli import main
from slu.runtime.artifact.files import GRAPH_FILE
from slu.serving.predictor import Predictor, StoredModel
from slu.tracking import registry
from tests.helpers import FORMAT_1, PROJECT_ROOT, get_latest_run, run_process, write_file

FIRST_RELEASE_COMMIT = "b72979e"
AUDIO = (FORMAT_1 / "absolutely-not.flac").read_bytes()


def test_format_1_model_predicts_directly_and_through_pyfunc():
    prediction = Predictor(StoredModel.read(FORMAT_1 / "model")).predict(AUDIO)
    pyfunc_rows = mlflow.pyfunc.load_model(FORMAT_1 / "model").predict(pd.DataFrame({"audio": [AUDIO]}))
    assert prediction.intent == pyfunc_rows["intent"][0] == "no"
    assert prediction.confidence == pytest.approx(pyfunc_rows["confidence"][0])
    assert (prediction.slots, prediction.text) == ({}, None)


def test_format_1_model_is_recalibrated(mlflow_client):
    assert main(["calibrate", "--model", str(FORMAT_1 / "model"), "--data", "new.csv"]) == 0
    old = StoredModel.read(FORMAT_1 / "model")
    new, _ = registry.load_model(f"models:/{old.card.provenance.name}@staging")
    assert (new.files[GRAPH_FILE], new.card.intents) == (old.files[GRAPH_FILE], old.card.intents)
    assert new.card.provenance.trained_digests == old.card.provenance.trained_digests
    assert new.card.provenance.paths == old.card.provenance.paths
    assert new.card.certificate.speakers >= 20


def test_warm_start_rejects_format_1_model(mlflow_client, capsys):
    assert main(["train-film", "--base", str(FORMAT_1 / "model")]) == 2
    assert "kept no weights to continue from" in capsys.readouterr().err


def test_format_1_whisper_model_works_in_every_pipeline(tmp_path, cache_directory, monkeypatch):
    archive_command = ("git", "archive", FIRST_RELEASE_COMMIT, "slu", "-o", tmp_path / "release.tar")
    if run_process(*archive_command, cwd=PROJECT_ROOT).returncode:
        pytest.skip("needs the repository's history")
    run_process("tar", "xf", "release.tar", cwd=tmp_path)
    write_file(tmp_path / "phrases.yaml", "no: [absolutely not]\nplay: [play music]")
    train_command = ["train-selective", "--data", "phrases.yaml", "--max-clips", "12", "--epochs", "1", "--name", "old"]
    train_command += ["--voices", "en_US-john-medium"]
    process = run_process(sys.executable, "-m", "slu", *train_command, cwd=tmp_path, SLU_CACHE_DIR=cache_directory)
    assert process.returncode == 0, process.stderr[-3000:]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLU_CACHE_DIR", str(cache_directory))
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    old, version = registry.load_model("models:/old/1")
    pyfunc_rows = mlflow.pyfunc.load_model(version.uri).predict(pd.DataFrame({"audio": [AUDIO]}))
    assert ("slots" in pyfunc_rows, old.automaton, old.card.provenance.features) == (False, None, "whisper")
    assert Predictor(old).predict(AUDIO).confidence == pytest.approx(pyfunc_rows["confidence"][0])

    assert main(["calibrate", "--model", version.uri]) == 0
    assert registry.load_model("models:/old/2")[0].files[GRAPH_FILE] == old.files[GRAPH_FILE]
    registry.promote_to_production(version)
    assert main([*train_command, "--features", "logmel"]) == 0
    assert main(["evaluate-noise", "--model", "models:/old/3,models:/old/1", "--snrs", "10"]) == 0
    assert main(["promote", "--model", "models:/old/3"]) == 1
    metrics = get_latest_run(mlflow.MlflowClient(), "promote").data.metrics
    assert {"accuracy/candidate", "accuracy/production"} <= metrics.keys()
