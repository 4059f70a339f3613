"""Writing a logged model's files with at most one copy of each. A local store keeps identical large files once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import mlflow
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from slu.runtime.artifact.files import ARTIFACT_DIRECTORY, compute_checksum
from slu.storage.files import copy_file, get_file_size

MIN_LINKED_BYTES = 1_000_000


def write_model_files(files: Mapping[str, bytes | Path], staging_directory: Path, artifact_location: str) -> None:
    """Add `files` to the model in `staging_directory`, which MLflow then uploads to `artifact_location`.

    In a local store they are written straight to that location. For an upload, a file on disk is staged as a symlink.
    """
    if not (model_directory := _get_local_directory(artifact_location)):
        for name, file in files.items():
            _stage_file(file, staging_directory / ARTIFACT_DIRECTORY / name)
        return
    output_directory, other_directories = model_directory / ARTIFACT_DIRECTORY, _list_local_model_directories()
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        candidates = [directory / ARTIFACT_DIRECTORY / name for directory in other_directories]
        target = output_directory / name
        if get_file_size(file) < MIN_LINKED_BYTES or not _link_identical_file(file, candidates, target):
            copy_file(file, target)


def _get_local_directory(artifact_location: str) -> Path | None:
    """Return the directory that `artifact_location` names, or None if it is remote."""
    is_local = is_local_uri(artifact_location, is_tracking_or_registry_uri=False)
    return Path(local_file_uri_to_path(artifact_location)) if is_local else None


def _list_local_model_directories() -> list[Path]:
    """Return the directories of the store's logged models, newest first. No other file is ever a link's source."""
    experiment_ids = [experiment.experiment_id for experiment in mlflow.search_experiments()]
    models = mlflow.search_logged_models(experiment_ids, output_format="list")
    return [directory for model in models if (directory := _get_local_directory(model.artifact_location))]


def _link_identical_file(file: bytes | Path, candidates: Sequence[Path], target: Path) -> bool:
    """Create `target` as a hard link to one of `candidates` that has `file`'s content. Return whether that succeeded.

    The content is compared, and not the checksum in a card, so that damage to one version never reaches a new one.
    """
    size, checksum, compared_inodes = get_file_size(file), compute_checksum(file), set()
    for candidate in candidates:
        with suppress(OSError):  # The file is absent, or the file system cannot link it.
            stat = candidate.lstat()
            if stat.st_size != size or (stat.st_dev, stat.st_ino) in compared_inodes:
                continue
            compared_inodes.add((stat.st_dev, stat.st_ino))
            if compute_checksum(candidate) == checksum:
                target.hardlink_to(candidate)
                return True
    return False


def _stage_file(file: bytes | Path, target: Path) -> None:
    if isinstance(file, Path):
        with suppress(OSError):
            target.symlink_to(file.absolute())
            return
    copy_file(file, target)
