"""Logging and reading stored models: which files are downloaded, and what the errors say. Nothing is trained."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import mlflow
import pytest
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from slu.cli import main
from slu.runtime.artifact.files import StoredModel
from slu.runtime.errors import UserError
from slu.settings import TrainFilmSettings
from slu.tracking import base_model, packaging, registry
from slu.training.checkpoint import Checkpoint
from slu.training.classification_task import ClassificationTask
from tests.helpers import FORMAT_1

MODEL = StoredModel.read(FORMAT_1 / "model")
NAME = MODEL.card.provenance.name


@pytest.fixture
def downloaded_files(monkeypatch):
    """The name of each file that MLflow downloads, in order."""
    names = []

    def record_downloads(download_file):
        def download_and_record(repository, remote_file_path, local_path):
            names.append(Path(remote_file_path).name)
            return download_file(repository, remote_file_path, local_path)

        return download_and_record

    for repository_type in (LocalArtifactRepository, HttpArtifactRepository):
        monkeypatch.setattr(repository_type, "_download_file", record_downloads(repository_type._download_file))
    return names


@pytest.fixture
def store_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    return mlflow.MlflowClient()


def write_model(directory, format_version):
    """Write the format 1 classifier in `format_version`. Format 2 gets a sentences file, which its card depends on."""
    files = MODEL.to_files()
    if format_version == 1:
        files["card.json"] = (FORMAT_1 / "model" / "artifacts" / "card.json").read_bytes()
    elif format_version == 2:
        document = json.loads(files["card.json"])
        serving = {key: document["serving"][key] for key in ("intents", "environments", "calibration")}
        serving["files"] = ["model.onnx", "sentences.json"]
        files["card.json"] = json.dumps(document | {"format_version": 2, "serving": serving}).encode()
        files["sentences.json"] = b'{"decoder_weight": 0.3}'
    (directory / "artifacts").mkdir(parents=True)
    for name, content in files.items():
        (directory / "artifacts" / name).write_bytes(content)
    return directory


@pytest.mark.parametrize("store_type", ["sqlite", "http"])
def test_provenances_are_read_without_graphs(store_client, store_type, start_server, tmp_path, downloaded_files):
    if store_type == "http":
        mlflow.set_tracking_uri(start_server("mlflow", "server", "--backend-store-uri", "sqlite:///server.db"))
    for format_version, expected_files in {
        1: ["card.json"],
        2: ["card.json", "sentences.json"],
        3: ["card.json"],
    }.items():
        directory = write_model(tmp_path / f"format-{format_version}", format_version)
        logged_model = mlflow.initialize_logged_model("model")
        mlflow.MlflowClient().log_model_artifacts(logged_model.model_id, str(directory))
        registry.register_version(logged_model.model_uri, MODEL.card, "")
        downloaded_files.clear()
        (provenance,) = registry.read_aliased_provenances(NAME)
        assert downloaded_files == expected_files
        assert provenance.trained_digests == MODEL.card.provenance.trained_digests
        for uri in (str(directory), logged_model.model_uri):
            assert registry.read_model_card(uri)[0].provenance == provenance


def test_unreadable_provenance_is_skipped(store_client):
    registry.register_version(mlflow.initialize_logged_model("model").model_uri, MODEL.card, "")
    assert registry.read_aliased_provenances(NAME) == []


def test_warm_start_downloads_only_card_paths_and_checkpoint(store_client, downloaded_files):
    with mlflow.start_run():
        base_model.log_checkpoint(Checkpoint({}, ["output"], ["quiet"]))
        model = MODEL.replace_provenance(architecture="film", weights=base_model.get_checkpoint_uri())
        uri = registry.register_version(packaging.log_model(model), model.card, "").uri
    downloaded_files.clear()
    assert base_model.read_inherited_settings(uri).items() >= asdict(model.card.provenance.paths).items()
    settings = TrainFilmSettings(base=uri, features="logmel")
    with mlflow.start_run():
        assert base_model.load_warm_start(settings, ClassificationTask(settings)).checkpoint.outputs == ["output"]
    assert downloaded_files == ["card.json", "paths.json", "card.json", "weights.safetensors"]


@pytest.mark.parametrize("damaged_file", ["card.json", "model.onnx"])
def test_load_errors_quote_model_uri(store_client, tmp_path, capsys, damaged_file):
    """Format 1 has no checksums, so a damaged graph is found only when the recognizer is created."""
    directory = shutil.copytree(FORMAT_1 / "model", tmp_path / "model")
    (directory / "artifacts" / damaged_file).write_bytes(b"damaged")
    for uri in (str(directory), directory.as_uri()):
        assert main(["predict", uri, "any.wav"]) == 2
        message = capsys.readouterr().err
        assert (message.count(f"cannot load the model {uri}: "), "is damaged" in message) == (1, True)
        with pytest.raises(UserError, match=f"cannot load the model {uri}: .* is damaged"):
            registry.load_model(uri)


def test_bundle_includes_nested_packages():
    sources = {path.relative_to(packaging.PACKAGE_DIRECTORY).as_posix() for path in packaging.list_bundled_sources()}
    assert {"__init__.py", "runtime/recognizers/ctc.py", "serving/pyfunc.py"} <= sources


def test_bundle_rejects_missing_source(monkeypatch):
    monkeypatch.setattr(packaging, "BUNDLED_SOURCE_PATTERNS", ("__init__.py", "moved/**/*.py"))
    with pytest.raises(FileNotFoundError, match="moved"):
        packaging.list_bundled_sources()
