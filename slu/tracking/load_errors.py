"""Adding a model's URI to the errors of loading it. This module does not import MLflow, which is slow to load."""

from collections.abc import Iterator
from contextlib import contextmanager

from slu.runtime.errors import UserError


@contextmanager
def report_load_errors(uri: str, *error_types: type[Exception]) -> Iterator[None]:
    """Turn any of `error_types` into a `UserError` that quotes `uri`."""
    try:
        yield
    except error_types as error:
        raise UserError(f"cannot load the model {uri}: {error}") from error
