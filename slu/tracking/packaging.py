"""Logging a stored model as an MLflow model that needs nothing from this project."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import mlflow
from mlflow.models import Model
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from slu.runtime.artifact.card import CARD_FILE
from slu.runtime.artifact.files import ARTIFACT_DIRECTORY, StoredModel
from slu.runtime.audio.vad import VAD_MODEL_FILE, find_vad_model
from slu.runtime.hashing import compute_digest
from slu.storage.files import copy_file, get_file_size
from slu.tracking import runs
from slu.tracking.model_files import write_model_files
from slu.tracking.signature import build_input_example, build_signature
from slu.tracking.store_migration import PATHS_FILE

PACKAGE_DIRECTORY = Path(__file__).parents[1]
BUNDLED_SOURCE_PATTERNS = ("__init__.py", "runtime/**/*.py", "serving/**/*.py", "serving/web/static/*")
CORE_REQUIREMENTS = ("hassil", "numpy", "onnxruntime", "soxr", "unicode-rbnf")
PYFUNC_REQUIREMENTS = ("mlflow", "av", "pandas", *CORE_REQUIREMENTS)
LISTEN_REQUIREMENTS = (*CORE_REQUIREMENTS, "filelock", "miniaudio", "tqdm", "websockets", "wyoming", "zeroconf")
DEVICE_REQUIREMENTS = (*LISTEN_REQUIREMENTS, "av", "fastapi", "uvicorn")
CARD_ARTIFACT = "card"  # The pyfunc wrapper reads this key. Every other key is a file name.
PYFUNC_SCRIPT_FILE = "model.py"
PYFUNC_SCRIPT = """from mlflow.models import set_model
from {package}.serving.pyfunc import CommandModel

set_model(CommandModel())
"""
DEVICE_SCRIPT = '''"""This model without MLflow. Run it with --help, or import `load` and `Listener` from it."""

import sys
from pathlib import Path

MODEL_DIRECTORY = Path(__file__).resolve().parent
sys.path.append(str(MODEL_DIRECTORY / "code"))

if __name__ == "__main__":
    from {package}.serving.commands import run_on_device

    sys.exit(run_on_device(MODEL_DIRECTORY))

from {package}.serving.listener import Listener
from {package}.serving.predictor import Predictor, StoredModel


def load() -> Predictor:
    return Predictor(StoredModel.read(MODEL_DIRECTORY))
'''


def log_model(model: StoredModel) -> str:
    """Log `model` to the active run, and return its URI. The input paths are stored in the run, not in the model."""
    model = model.replace_provenance(run_id=runs.get_run_id())
    if input_paths := model.card.provenance.paths:
        mlflow.log_dict(asdict(input_paths), PATHS_FILE)
    # MLflow imports the pyfunc script before it adds the code paths to `sys.path`.
    with (
        TemporaryDirectory() as directory,
        patch.object(sys, "path", [directory, *sys.path]),
        ExitStack() as on_failure,
    ):
        card_path = Path(directory, CARD_FILE)
        copy_file(model.to_files()[CARD_FILE], card_path)
        bundle_directory = _bundle_sources(Path(directory))
        script_path = Path(directory, PYFUNC_SCRIPT_FILE)
        script_path.write_text(PYFUNC_SCRIPT.format(package=bundle_directory.name))
        model_info = Model.log(
            artifact_path=None,
            flavor=SimpleNamespace(save_model=partial(_save_model, model.files, on_failure)),
            flavor_name="pyfunc",
            name="model",
            python_model=str(script_path),
            artifacts={CARD_ARTIFACT: str(card_path)},
            code_paths=[str(bundle_directory)],
            signature=build_signature(model.card.calibration.threshold),
            input_example=build_input_example(),
            validate_serving_input=False,  # That would load the model again.
            pip_requirements=[f"{name}=={version(name)}" for name in PYFUNC_REQUIREMENTS],
        )
        on_failure.pop_all()
    return str(model_info.model_uri)


def list_bundled_sources() -> list[Path]:
    """Return the source files that every model includes. Raise `FileNotFoundError` if a pattern matches none."""
    sources = []
    for pattern in BUNDLED_SOURCE_PATTERNS:
        if not (matches := sorted(PACKAGE_DIRECTORY.glob(pattern))):
            raise FileNotFoundError(f"cannot bundle the serving code: no file matches {PACKAGE_DIRECTORY / pattern}")
        sources += matches
    return sources


def _bundle_sources(output_directory: Path) -> Path:
    """Copy the serving code to a package named by its digest, so that models of two releases can share a process."""
    sources = list_bundled_sources()
    bundle_directory = output_directory / f"slu_runtime_{compute_digest(*(path.read_bytes() for path in sources))}"
    for source in sources:
        target = bundle_directory / source.relative_to(PACKAGE_DIRECTORY)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    shutil.copyfile(find_vad_model(), bundle_directory / "runtime" / "audio" / VAD_MODEL_FILE)
    (bundle_directory / "LICENSE.silero").write_text(distribution("silero-vad").read_text("licenses/LICENSE") or "")
    return bundle_directory


def _save_model(
    files: Mapping[str, bytes | Path], on_failure: ExitStack, path: str, mlflow_model: Model, **options: Any
) -> None:
    """Save a pyfunc model in the directory `path`, with the files that a device needs to run it without MLflow.

    `files` bypass pyfunc's `artifacts` argument, through which each would be copied twice.
    """
    artifact_location = str(mlflow_model.artifact_path)
    on_failure.callback(_delete_logged_model, str(mlflow_model.model_id), artifact_location)
    del options["validate_serving_input"]  # `Model.log` reads this option, and also passes it on.
    mlflow.pyfunc.save_model(path, mlflow_model=mlflow_model, **options)
    write_model_files(files, Path(path), artifact_location)
    artifacts = {name: {"path": f"{ARTIFACT_DIRECTORY}/{name}"} for name in files}
    mlflow_model.flavors["python_function"]["artifacts"] |= artifacts
    mlflow_model.model_size_bytes = (mlflow_model.model_size_bytes or 0) + sum(map(get_file_size, files.values()))
    _remove_local_paths(path, mlflow_model)
    device_files = {
        "device.py": DEVICE_SCRIPT.format(package=Path(options["code_paths"][0]).name),
        "requirements-listen.txt": _format_upper_bounds(LISTEN_REQUIREMENTS),
        "requirements-device.txt": _format_upper_bounds(DEVICE_REQUIREMENTS),
    }
    for file_name, text in device_files.items():
        Path(path, file_name).write_text(text)


def _delete_logged_model(model_id: str, artifact_location: str) -> None:
    """Delete the files first, since a full disk fails the database too. The original error is the one to report."""
    with suppress(Exception):
        get_artifact_repository(artifact_location).delete_artifacts()
    with suppress(Exception):
        mlflow.MlflowClient().delete_logged_model(model_id)


def _format_upper_bounds(package_names: Sequence[str]) -> str:
    """Return requirements that select the installed versions, or the last that support a device's older Python."""
    return "".join(f"{name}<={version(name)}\n" for name in package_names)


def _remove_local_paths(model_directory: str, mlflow_model: Model) -> None:
    """Remove the paths of the store and of each source file, which MLflow records and loading does not need."""
    flavor = mlflow_model.flavors["python_function"]
    for artifact in flavor["artifacts"].values():
        artifact["uri"] = artifact["path"]
    flavor["model_code_path"], mlflow_model.artifact_path = PYFUNC_SCRIPT_FILE, "model"
    mlflow_model.save(Path(model_directory, "MLmodel"))
