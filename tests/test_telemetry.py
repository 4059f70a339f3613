"""No process of ours, and no stored model, starts a library's telemetry."""

import sys

import pytest

from slu import TELEMETRY_OPT_OUTS
from tests.helpers import FORMAT_1, PROJECT_ROOT, run_process

CLIP = FORMAT_1 / "absolutely-not.flac"
# MLflow turns its telemetry off by itself when it finds one of these.
TEST_MARKERS = ("PYTEST_CURRENT_TEST", "CI", "DO_NOT_TRACK")
CLEAN_ENVIRONMENT = ("env", *(f"--unset={name}" for name in (*TELEMETRY_OPT_OUTS, *TEST_MARKERS, "XDG_CACHE_HOME")))


def list_device_id_files(home_directory, *command, assignments=()):
    """Run Python as a new user would, and return the files that onnxruntime wrote under `home_directory`."""
    process = run_process(*CLEAN_ENVIRONMENT, *assignments, sys.executable, *command, HOME=home_directory)
    assert process.returncode == 0, process.stderr
    return list(home_directory.rglob(".onnxruntime/*"))


def test_cli_writes_no_device_id(tmp_path):
    assert list_device_id_files(tmp_path, "-m", "slu", "predict", FORMAT_1 / "model", CLIP) == []


@pytest.mark.parametrize("module", ["slu.serving.predictor", "slu.serving.listener", "slu.tts.worker"])
def test_importing_a_module_writes_no_device_id(tmp_path, module):
    assert list_device_id_files(tmp_path, "-c", f"import {module}") == []


def test_device_script_writes_no_device_id(classifier_directory, tmp_path):
    assert list_device_id_files(tmp_path, f"{classifier_directory}/device.py", "predict", CLIP) == []


def test_pyfunc_model_writes_no_device_id(classifier_directory, tmp_path):
    script = f"import mlflow; mlflow.pyfunc.load_model({classifier_directory!r})"
    assert list_device_id_files(tmp_path, "-c", script, assignments=["MLFLOW_DISABLE_TELEMETRY=true"]) == []


def test_mlflow_telemetry_is_off_when_slu_is_imported_first():
    script = "import slu.tracking.registry, mlflow.telemetry as t; print(t.get_telemetry_client())"
    assert run_process(*CLEAN_ENVIRONMENT, sys.executable, "-c", script, cwd=PROJECT_ROOT).stdout == "None\n"
