"""Registered versions, their aliases and stage tags, and reading models by URI."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from slu.reporting.version import Version
from slu.runtime.artifact.card import InputPaths, ModelCard, Provenance
from slu.runtime.artifact.files import ARTIFACT_DIRECTORY, StoredModel, read_card
from slu.runtime.errors import DamagedModelError, UserError
from slu.runtime.formatting import format_list
from slu.runtime.recognizers.loading import create_recognizer
from slu.settings import FILM_MODEL_NAME, PRETRAINED_MODEL_NAME, SELECTIVE_MODEL_NAME, get_cache_directory, resolve_path
from slu.tracking.load_errors import report_load_errors
from slu.tracking.model_download import fetch_card, fetch_model
from slu.tracking.store_migration import PATHS_FILE

STAGING, PRODUCTION, ARCHIVED, SUPERSEDED = "staging", "production", "archived", "superseded"
NOT_FOUND_ERROR_CODES = ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")
URI_SCHEME = re.compile(r"[\w-]{2,}:/")  # A single letter is a Windows drive.


def validate_registry(name: str) -> None:
    """Check, without writing, that the registry responds, supports aliases and accepts `name`."""
    scheme = urlparse(mlflow.get_registry_uri()).scheme or mlflow.get_registry_uri()
    if scheme == "uc":
        raise UserError("the open-source Unity Catalog has no aliases, which mark staging and production")
    if scheme == "databricks-uc" and not re.fullmatch(r"[^. ]+\.[^. ]+\.[^. ]+", name):
        raise UserError(f"name={name}: Unity Catalog needs the form catalog.schema.model, without spaces")
    get_version_by_alias(name, STAGING)


def register_version(model_uri: str, card: ModelCard, description: str) -> Version:
    """Add a version for the logged model at `model_uri`. The staging alias moves last, when the version is complete."""
    client, name = mlflow.MlflowClient(), card.provenance.name
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if not error.error_code.endswith("ALREADY_EXISTS"):
            raise
    logged_model = client.get_logged_model(model_uri.removeprefix("models:/"))
    model_version = client.create_model_version(
        name,
        model_uri,
        logged_model.source_run_id,
        _build_version_tags(card),
        description=description,
        model_id=logged_model.model_id,
    )
    staged_number = 0
    while staged_number != (numbers := _list_version_numbers(name))[-1]:  # A concurrent run may add a later version.
        staged_number = numbers[-1]
        client.set_registered_model_alias(name, STAGING, str(staged_number))
    _replace_stage_tags(name, numbers[:-1], STAGING, SUPERSEDED)
    return _to_version(model_version)


def promote_to_production(version: Version) -> None:
    """Move the production alias and the stage tags. It is idempotent, so a second call completes an interrupted one."""
    client = mlflow.MlflowClient()
    client.set_registered_model_alias(version.name, PRODUCTION, str(version.number))
    client.set_model_version_tag(version.name, str(version.number), "stage", PRODUCTION)
    other_numbers = [number for number in _list_version_numbers(version.name) if number != version.number]
    _replace_stage_tags(version.name, other_numbers, PRODUCTION, ARCHIVED)


def get_version_by_alias(name: str, alias: str) -> Version | None:
    client = mlflow.MlflowClient()
    try:
        number = client.get_registered_model(name).aliases.get(alias)
    except MlflowException as error:
        if error.error_code not in NOT_FOUND_ERROR_CODES:
            raise
        return None
    return _to_version(client.get_model_version(name, number)) if number else None


def find_default_versions(*names: str) -> list[Version]:
    """Return the staged version of each of `names` that has one. Raise `UserError` if none has.

    If the newest staged version under any default name is that of `build`, return it alone.
    """
    all_names = dict.fromkeys([*names, FILM_MODEL_NAME, SELECTIVE_MODEL_NAME, PRETRAINED_MODEL_NAME])
    staged_versions = [version for name in all_names if (version := get_version_by_alias(name, STAGING))]
    newest_version = max(staged_versions, key=lambda version: version.creation_timestamp, default=None)
    if newest_version and newest_version.name == PRETRAINED_MODEL_NAME:
        return [newest_version]
    if not (versions := [version for version in staged_versions if version.name in names]):
        raise UserError(
            f"no model is staged as {format_list(names)}: train or build one first, or name one with model="
        )
    return versions


def resolve_version(uri: str) -> Version | None:
    """Return the registered version that `uri` currently names, or None for any other kind of URI."""
    if match := re.fullmatch(r"models:/([^/@]+)[/@](?i:latest)/?", uri):
        if not (numbers := _list_version_numbers(match[1])):
            raise UserError(f"there is no version of {match[1]!r} in this store; train or build one first")
        return _to_version(mlflow.MlflowClient().get_model_version(match[1], str(numbers[-1])))
    if match := re.fullmatch(r"models:/([^/@]+)@([^/@]+)/?", uri):
        name, alias = match.groups()
        if version := get_version_by_alias(name, alias):
            return version
        raise UserError(f"no version of {name!r} has the alias {alias!r} in this store; train or promote one first")
    if match := re.fullmatch(r"models:/([^/@]+)/(\d+)/?", uri):
        return _to_version(mlflow.MlflowClient().get_model_version(*match.groups()))
    return None


def read_model(uri: str, cache_directory: Path | None = None) -> tuple[StoredModel, Version | None]:
    """Return the model at an MLflow URI or in a directory, and its version if `uri` names one.

    A remote model's transducer is kept in `cache_directory`, which defaults to the `cache_dir` setting's default.
    """
    with report_load_errors(uri, MlflowException, ValueError):
        if not URI_SCHEME.match(uri):
            return StoredModel.read(resolve_path(Path(uri))), None
        version = resolve_version(uri)
        return fetch_model(version.uri if version else uri, cache_directory or get_cache_directory()), version


def load_model(uri: str, cache_directory: Path | None = None) -> tuple[StoredModel, Version | None]:
    """Return the same as `read_model` for a pipeline: with the input paths, and checked against its graphs."""
    model, version = read_model(uri, cache_directory)
    with report_load_errors(uri, DamagedModelError):
        create_recognizer(model)
    return replace(model, card=restore_input_paths(model.card)), version


def read_model_card(uri: str) -> tuple[ModelCard, Version | None]:
    """Return the card of the model at `uri`, and its version if `uri` names one, without downloading any graph."""
    with report_load_errors(uri, MlflowException, ValueError, OSError):
        if not URI_SCHEME.match(uri):
            directory = resolve_path(Path(uri)) / ARTIFACT_DIRECTORY
            return read_card(lambda file_name: (directory / file_name).read_bytes()), None
        version = resolve_version(uri)
        return fetch_card(version.uri if version else uri), version


def read_aliased_provenances(name: str) -> list[Provenance]:
    """Return the provenance of `name` in staging and then in production, skipping any that is absent or unreadable."""
    provenances = []
    for alias in (STAGING, PRODUCTION):
        if version := get_version_by_alias(name, alias):
            with suppress(UserError):
                provenances.append(read_model_card(version.uri)[0].provenance)
    return provenances


def restore_input_paths(card: ModelCard) -> ModelCard:
    """Return `card` with the input paths that its run stores, if that run is in this store."""
    if run_id := card.provenance.run_id:
        with suppress(MlflowException):
            paths = InputPaths(**mlflow.artifacts.load_dict(f"runs:/{run_id}/{PATHS_FILE}"))
            return replace(card, provenance=replace(card.provenance, paths=paths))
    return card


def _build_version_tags(card: ModelCard) -> dict[str, str]:
    tags = {
        "stage": STAGING,
        "certified": str(card.certificate.certified).lower(),
        "architecture": card.provenance.architecture,
        "features": card.provenance.features,
        "score": card.calibration.method,
        "synthetic_speech": str(card.provenance.synthetic_speech).lower(),
        "generated_noise": str(card.provenance.generated_noise).lower(),
    }
    if card.certificate.certified:
        tags["certified_for"] = card.certificate.conditions
    return tags


def _replace_stage_tags(name: str, numbers: Sequence[int], old_stage: str, new_stage: str) -> None:
    """Each version is fetched separately, since Unity Catalog neither searches by tag nor lists tags."""
    client = mlflow.MlflowClient()
    for number in map(str, numbers):
        if client.get_model_version(name, number).tags.get("stage") == old_stage:
            client.set_model_version_tag(name, number, "stage", new_stage)


def _list_version_numbers(name: str) -> list[int]:
    """Return them in ascending order. A search by name is the only listing that every registry supports."""
    quoted_name = f'"{name}"' if "'" in name else f"'{name}'"
    model_versions = mlflow.search_model_versions(filter_string=f"name={quoted_name}")
    return sorted(int(model_version.version) for model_version in model_versions)


def _to_version(model_version: ModelVersion) -> Version:
    return Version(model_version.name, int(model_version.version), model_version.creation_timestamp)
