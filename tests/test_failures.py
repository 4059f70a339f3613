"""Real runs that are killed, run out of disk space or run concurrently."""

import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import mlflow
import pytest

from slu.cli import main
from slu.runtime.artifact.files import GRAPH_FILE
from slu.tracking import registry, store
from tests.helpers import build_environment, run_process


def build_arguments(classifier_workspace, name, epochs=1):
    data = ["--data", str(classifier_workspace / "train.csv"), "--features", "logmel", "--max-clips", "40"]
    return ["train-selective", *data, "--name", name, "--epochs", str(epochs)]


def get_entry_mtimes(cache_directory):
    return {path: path.stat().st_mtime_ns for path in cache_directory.glob("*/*") if path.is_dir()}


@contextmanager
def limit_file_size(max_bytes):
    """Make writes beyond `max_bytes` fail, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_killed_run_registers_nothing_and_leaves_reusable_cache(
    mlflow_client, classifier_workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLU_CACHE_DIR", str(tmp_path))
    variables = build_environment(SLU_CACHE_DIR=tmp_path)
    variables.pop("TQDM_DISABLE", None)
    command = ["slu", *build_arguments(classifier_workspace, "stopped", epochs=9999)]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Training"))
        process.send_signal(signal.SIGTERM)
        stderr = process.stderr.read()
    assert (process.returncode, "Traceback" in stderr) == (130, False)
    assert registry.get_version_by_alias("stopped", "staging") is None
    assert mlflow_client.search_runs(["0"], "params.`settings.name` = 'stopped'")[0].info.status == "FAILED"

    entry_mtimes = get_entry_mtimes(tmp_path)
    assert {path.parent.name for path in entry_mtimes} == {"recordings", "speech", "front-ends"}
    assert main(build_arguments(classifier_workspace, "stopped")) == 0
    assert get_entry_mtimes(tmp_path) == entry_mtimes


@pytest.mark.parametrize(("is_warm", "cause"), [(False, "cannot add to the cache"), (True, "File too large")])
def test_full_disk_leaves_no_partial_entry_or_version(
    mlflow_client, classifier_workspace, tmp_path, monkeypatch, capsys, is_warm, cause
):
    """With a cold cache the decoded recordings do not fit, and with a warm one, the model."""
    if is_warm:
        assert main(build_arguments(classifier_workspace, "warm-up")) == 0
    else:
        monkeypatch.setenv("SLU_CACHE_DIR", str(tmp_path / "cache"))
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    with limit_file_size(1_800_000):
        assert main(build_arguments(classifier_workspace, "disk-full")) == 2
    assert cause in capsys.readouterr().err
    assert not mlflow.MlflowClient().search_model_versions()
    assert not get_entry_mtimes(tmp_path / "cache")


def test_concurrent_runs_share_new_cache_and_store(classifier_workspace, tmp_path):
    command = ["slu", *build_arguments(classifier_workspace, "concurrent")]
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(run_process, *command, cwd=tmp_path, SLU_CACHE_DIR="cache") for _ in range(2)]
    processes = [future.result() for future in futures]
    assert [process.returncode for process in processes] == [0, 0], [process.stderr[-1500:] for process in processes]
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    assert registry.get_version_by_alias("concurrent", "staging").number == 2
    first, second = (registry.load_model(f"models:/concurrent/{number}")[0] for number in (1, 2))
    assert first.files[GRAPH_FILE] == second.files[GRAPH_FILE]


def test_second_promotion_completes_interrupted_one(mlflow_client):
    mlflow_client.create_registered_model("interrupted")
    for stage in ("production", "staging"):
        model_version = mlflow_client.create_model_version(
            "interrupted", mlflow_client.get_model_version("slu-film", "1").source, tags={"stage": stage}
        )
    mlflow_client.set_registered_model_alias("interrupted", "production", model_version.version)
    registry.promote_to_production(registry.get_version_by_alias("interrupted", "production"))
    assert [mlflow_client.get_model_version("interrupted", number).tags["stage"] for number in "12"] == [
        "archived",
        "production",
    ]


def test_corrupt_store_is_reported_without_traceback(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    process = run_process("slu", "promote", cwd=tmp_path)
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)
    assert "the MLflow store failed: file is not a database" in process.stderr


def test_failed_store_creation_is_retried(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    with limit_file_size(300_000):
        assert main(["promote"]) == 2
    assert "the MLflow store failed" in capsys.readouterr().err
    assert main(["promote"]) == 2
    assert "no model is staged" in capsys.readouterr().err


class BadGatewayHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(502)


@pytest.mark.parametrize("command", [["promote"], ["info", "models:/home@production"]], ids=lambda command: command[0])
@pytest.mark.parametrize(("failure", "cause"), [("closed", "refused"), ("silent", "timed out"), ("proxy", "502")])
def test_server_that_is_down_is_reported_without_retries(monkeypatch, capsys, command, failure, cause):
    monkeypatch.setattr(store, "SERVER_TIMEOUT", 0.2 if failure == "silent" else store.SERVER_TIMEOUT)
    with socket.socket() as listener, HTTPServer(("127.0.0.1", 0), BadGatewayHandler) as proxy:
        listener.bind(("127.0.0.1", 0))
        if failure == "silent":
            listener.listen()
        elif failure == "proxy":
            Thread(target=proxy.handle_request, daemon=True).start()
        port = proxy.server_port if failure == "proxy" else listener.getsockname()[1]
        monkeypatch.setattr(mlflow, "get_tracking_uri", lambda: f"http://user:secret@127.0.0.1:{port}")
        assert main(command) == 2
    message = capsys.readouterr().err
    assert f"the MLflow server at http://127.0.0.1:{port}" in message
    assert (cause in message, "secret" in message) == (True, False)


def test_offline_error_lists_every_download(tmp_path):
    process = run_process("slu", "train-film", cwd=tmp_path, HF_HUB_OFFLINE=1, HF_HOME=tmp_path, SLU_CACHE_DIR=tmp_path)
    assert process.returncode == 2
    assert process.stderr.count("hf download rhasspy/piper-voices") == 6
    assert "hf download openai/whisper-tiny model.safetensors" in process.stderr
    assert "hf download openai/whisper-tiny tokenizer.json" in process.stderr
    assert "features=logmel" in process.stderr
