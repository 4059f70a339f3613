"""Opening, creating and repairing the MLflow store."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from slu.runtime.errors import UserError
from slu.tracking.store_migration import find_stale_roots, relocate_store

SERVER_TIMEOUT = 5  # seconds
SERVER_DOWN_STATUS_CODES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


@contextmanager
def open_store() -> Iterator[None]:
    """Turn the store's failures, such as a full disk or a lost server, into an `OSError`, which has no traceback."""
    try:
        if not mlflow.active_run():  # Within a run, MLflow's retries let hours of training outlast a brief outage.
            check_servers()
        if database := _get_database_path():
            _create_database(database)
            if stale_roots := find_stale_roots(database):
                raise UserError(
                    f"the MLflow store in {database.resolve().parent} was moved or copied from {stale_roots[0]}, and "
                    "still looks for its files there. To fix that, run this in its new directory: slu repair-store"
                )
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        raise OSError(f"the MLflow store failed: {_find_root_cause(error)}") from error


def check_servers() -> None:
    """Raise `OSError` if the tracking or registry server is down. MLflow would retry for minutes, with no message."""
    for uri in dict.fromkeys([mlflow.get_tracking_uri(), mlflow.get_registry_uri()]):
        address = urlparse(uri)
        if address.scheme not in ("http", "https"):
            continue
        subject = f"the MLflow server at {address.scheme}://{address.netloc.rpartition('@')[2]}"  # without a password
        advice = "Start it, or correct MLFLOW_TRACKING_URI or MLFLOW_REGISTRY_URI"
        try:
            response = http_request(
                get_default_host_creds(uri), "/health", "GET", max_retries=0, retry_codes=(), timeout=SERVER_TIMEOUT
            )
        except MlflowException as error:
            cause = _find_root_cause(error.__context__ or error)
            raise OSError(f"{subject} does not respond: {cause}. {advice}") from error
        if response.status_code in SERVER_DOWN_STATUS_CODES:
            raise OSError(f"{subject} is unavailable: HTTP status {response.status_code}. {advice}")


def _find_root_cause(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error


def repair_store() -> str:
    """Update the paths in a SQLite store that was moved or copied, and return a message that describes the change."""
    database = _get_database_path()
    if not database or not database.exists():
        raise UserError(f"there is no SQLite store at {mlflow.get_tracking_uri()}; run this beside mlflow.db")
    try:
        if not (stale_roots := find_stale_roots(database)):
            return f"{database} needs no repair."
        backup = relocate_store(database, stale_roots)
    except sqlite3.Error as error:
        raise OSError(f"the MLflow store failed, and is unchanged: {error}") from error
    return f"{database} now uses the files beside it, not those in {stale_roots[0]}. Its backup is {backup.name}."


def _get_database_path() -> Path | None:
    uri = mlflow.get_tracking_uri()
    return Path(str(make_url(uri).database)) if uri.startswith("sqlite:") and uri.endswith(".db") else None


def _create_database(database: Path) -> None:
    """Create a missing `database` atomically. MLflow's own migration is corrupted by a concurrent run or a kill."""
    if database.exists():
        return
    with FileLock(f"{database}.lock"), TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        if not database.exists():
            mlflow.MlflowClient(f"sqlite:///{directory}/new.db")
            Path(shutil.copyfile(f"{directory}/new.db", f"{database}.partial")).rename(database)
