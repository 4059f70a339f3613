"""Choosing the noise that a stored model is calibrated and tested in."""

import warnings
from pathlib import Path

from slu.runtime.artifact.card import Provenance
from slu.runtime.errors import UserError
from slu.settings import CommonSettings


def resolve_noise[T: CommonSettings](settings: T, provenance: Provenance) -> T:
    """Return `settings`, with the directory that the model was trained or built with as the default for `noise`."""
    if settings.noise:
        return settings
    if not provenance.paths and not provenance.generated_noise:
        warnings.warn(
            f"{provenance.name} was calibrated in recorded noise, but its run is not in this store, so this run uses "
            "generated noise; say where the recordings are with noise=",
            stacklevel=1,
        )
    if not provenance.paths or not provenance.paths.noise:
        return settings
    if not (directory := Path(provenance.paths.noise)).exists():
        raise UserError(
            f"cannot use the noise that {provenance.name} was trained with: {directory} is no longer there; "
            "say where it is with noise="
        )
    return settings.model_copy(update={"noise": directory})
