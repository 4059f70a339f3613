"""Continuing training from the model that the `base` setting names."""

from dataclasses import asdict, dataclass
from typing import Any

from slu.runtime.artifact.card import ModelCard, Provenance
from slu.runtime.errors import UserError
from slu.runtime.recognizers.config import RecognizerConfig
from slu.settings import HOME_ASSISTANT_DATA, TrainSelectiveSettings
from slu.training.checkpoint import Checkpoint
from slu.training.task import NetworkSettings, Task

BASELINE_SUFFIX = "-baseline"  # of a baseline's registered name


@dataclass(frozen=True)
class WarmStart:
    provenance: Provenance
    recognizer: RecognizerConfig
    checkpoint: Checkpoint


class WarmStartError(UserError):
    def __init__(self, base_uri: str | None, cause: str) -> None:
        super().__init__(f"base: cannot continue from {base_uri}, since {cause}. Train without base.")


def get_inherited_settings(base_uri: str, card: ModelCard, registered_name: str) -> dict[str, Any]:
    """Return the settings of the base model with `card`, which are the defaults for the new run."""
    provenance = card.provenance
    if provenance.architecture == "pretrained":
        raise WarmStartError(base_uri, "build made it, so it has no trained network (after an edit, run build again)")
    is_baseline = provenance.architecture == "baseline"
    paths = asdict(provenance.paths) if provenance.paths else {}
    if paths:  # The constant, unlike the word, is unambiguous beside a directory of that name.
        paths["data"] = [HOME_ASSISTANT_DATA if item == HOME_ASSISTANT_DATA.name else item for item in paths["data"]]
    return paths | {
        "features": provenance.features,
        "language": provenance.language,
        "max_clips": provenance.max_clips,
        "max_risk": card.certificate.max_risk,
        "name": registered_name.removesuffix(BASELINE_SUFFIX) if is_baseline else registered_name,
    }


def validate_base(card: ModelCard, settings: NetworkSettings, task: Task) -> str:
    """Return the checkpoint URI of the base model with `card`. Raise `WarmStartError` if it is incompatible."""
    provenance = card.provenance
    if not provenance.weights:
        raise WarmStartError(settings.base, "an earlier release trained it, and kept no weights to continue from")
    if (provenance.architecture == "selective") != isinstance(settings, TrainSelectiveSettings):
        raise WarmStartError(settings.base, "the other training entry point made it")
    if provenance.features != settings.features:
        raise WarmStartError(settings.base, f"it has features={provenance.features}")
    if conflict := task.find_warm_start_conflict(card.recognizer):
        raise WarmStartError(settings.base, conflict)
    return provenance.weights
