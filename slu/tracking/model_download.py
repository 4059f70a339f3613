"""Reading a model from an artifact repository. The paths of the transducer's files stay valid after the call."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository

from slu.runtime.artifact.card import CARD_FILE, ModelCard
from slu.runtime.artifact.files import ARTIFACT_DIRECTORY, StoredModel, compute_checksum, read_card
from slu.runtime.decoding.transducer import TRANSDUCER_FILES
from slu.runtime.errors import DamagedModelError
from slu.storage.cache import CacheSection, get_or_build


def fetch_model(uri: str, cache_directory: Path) -> StoredModel:
    """Read a local store's model in place. Download any other, with the transducer's files kept in the cache."""
    repository = _open_repository(uri)
    if isinstance(repository, LocalArtifactRepository):
        return StoredModel.read(repository.artifact_dir)
    with TemporaryDirectory() as directory:
        artifact_directory = Path(directory, ARTIFACT_DIRECTORY)
        names = {CARD_FILE, *(Path(file.path).name for file in repository.list_artifacts(ARTIFACT_DIRECTORY))}
        for name in sorted(names.difference(TRANSDUCER_FILES)):
            _download_file(repository, name, Path(directory))
        cached_files = _cache_transducer_files(repository, artifact_directory, cache_directory)
        for name, path in cached_files.items():
            (artifact_directory / name).symlink_to(path)
        model = StoredModel.read(directory)
    return replace(model, files={**model.files, **cached_files})


def fetch_card(uri: str) -> ModelCard:
    repository = _open_repository(uri)
    with TemporaryDirectory() as directory:
        return read_card(lambda name: _download_file(repository, name, Path(directory)).read_bytes())


def _open_repository(uri: str) -> ArtifactRepository:
    """Return the repository that holds the files. MLflow would parse `models:/ID/artifacts` as a name and a stage."""
    repository = get_artifact_repository(uri.rstrip("/"))
    while isinstance(repository, ModelsArtifactRepository):
        repository = repository.repo
    return repository


def _download_file(repository: ArtifactRepository, name: str, model_directory: Path) -> Path:
    """Download the file `name` to the artifact directory in `model_directory`, and return its path."""
    target = model_directory / ARTIFACT_DIRECTORY / name
    target.parent.mkdir(exist_ok=True)
    return Path(repository.download_artifacts(f"{ARTIFACT_DIRECTORY}/{name}", str(model_directory))).replace(target)


def _cache_transducer_files(
    repository: ArtifactRepository, artifact_directory: Path, cache_directory: Path
) -> dict[str, Path]:
    """Return the cached path of each transducer file that the card in `artifact_directory` lists."""
    read_card(lambda name: (artifact_directory / name).read_bytes())  # A damaged card raises here.
    all_checksums = json.loads((artifact_directory / CARD_FILE).read_bytes())["serving"].get("files", {})
    if not (checksums := {name: all_checksums[name] for name in TRANSDUCER_FILES if name in all_checksums}):
        return {}
    entry = CacheSection.TRANSDUCERS.get_entry_path(cache_directory.absolute(), checksums)
    get_or_build(entry, partial(_download_verified_files, repository, checksums))
    return {name: entry / name for name in checksums}


def _download_verified_files(repository: ArtifactRepository, checksums: Mapping[str, str], entry: Path) -> None:
    with TemporaryDirectory(dir=entry) as directory:
        for name, checksum in checksums.items():
            if compute_checksum(_download_file(repository, name, Path(directory)).replace(entry / name)) != checksum:
                raise DamagedModelError(name, f"its SHA-256 differs from the one in {CARD_FILE}")
