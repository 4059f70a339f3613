"""Reading the model that the `base` setting names, and logging checkpoints. They are stored in runs, not in models."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException

from slu.tracking import registry, runs
from slu.training.checkpoint import Checkpoint
from slu.training.task import NetworkSettings, Task
from slu.training.warm_start import WarmStart, WarmStartError, get_inherited_settings, validate_base

CHECKPOINT_FILE = "weights.safetensors"


def read_inherited_settings(uri: str) -> dict[str, Any]:
    """Return the settings of the model at `uri`, which are the defaults for a run that continues from it."""
    card, version = registry.read_model_card(uri)
    name = version.name if version else card.provenance.name
    return get_inherited_settings(uri, registry.restore_input_paths(card), name)


def load_warm_start(settings: NetworkSettings, task: Task) -> WarmStart | None:
    """Validate `settings.base` and download its checkpoint. Return None if that setting is empty."""
    if not settings.base:
        return None
    card, version = registry.read_model_card(settings.base)
    runs.set_tags({"base": version.uri if version else settings.base})
    checkpoint_uri = validate_base(card, settings, task)
    with TemporaryDirectory() as directory:
        try:
            path = mlflow.artifacts.download_artifacts(checkpoint_uri, dst_path=directory)
        except MlflowException as error:
            raise WarmStartError(settings.base, f"this store does not have {checkpoint_uri}") from error
        return WarmStart(card.provenance, card.recognizer, Checkpoint.read(Path(path)))


def get_checkpoint_uri() -> str:
    """Return the URI at which `log_checkpoint` stores the active run's checkpoint."""
    return f"runs:/{runs.get_run_id()}/{CHECKPOINT_FILE}"


def log_checkpoint(checkpoint: Checkpoint) -> None:
    with TemporaryDirectory() as directory:
        path = Path(directory, CHECKPOINT_FILE)
        checkpoint.save(path)
        mlflow.log_artifact(str(path))
