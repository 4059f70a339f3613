"""The trained network of a stored model, with its estimates of the noise."""

from collections.abc import Sequence
from typing import NamedTuple

from ..artifact.card import CARD_FILE
from ..artifact.files import GRAPH_FILE
from ..errors import DamagedModelError
from ..onnx_model import Outputs
from ..types import Decibels, Floats, Waveform
from .protocol import Network


class AcousticOutput(NamedTuple):
    """`environment` and `snr_db` are None for a network without those heads."""

    outputs: Outputs
    environment: str | None
    snr_db: Decibels | None


class AcousticModel:
    """Checks the network's outputs against the card, since labels out of step with them would name wrong commands."""

    def __init__(self, network: Network, class_count: int, environments: Sequence[str]) -> None:
        self._network, self._class_count, self._environments = network, class_count, environments

    def __call__(self, waveform: Waveform) -> AcousticOutput:
        outputs, environment = self._network(waveform), None
        _validate_size(outputs["logits"], self._class_count, "classes")
        if "environment" in outputs:
            _validate_size(outputs["environment"], len(self._environments), "environments")
            environment = self._environments[int(outputs["environment"].argmax())]
        return AcousticOutput(outputs, environment, float(outputs["snr_db"]) if "snr_db" in outputs else None)


def _validate_size(output: Floats, expected_size: int, unit: str) -> None:
    if output.shape[-1] != expected_size:
        raise DamagedModelError(
            CARD_FILE, f"it implies {expected_size} {unit}, and {GRAPH_FILE} has {output.shape[-1]}"
        )
