"""The JSON card stored beside a graph: what serving needs, and apart from that, the history."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from .errors import UserError

FORMAT_VERSION = 2
UNNAMED = "unnamed"

Method = Literal["softmax", "temperature", "selection"]


@dataclass(frozen=True)
class Calibration:
    """How outputs become a confidence, and the least confidence that is answered."""

    method: Method
    threshold: float = 0.5
    temperature: float = 1.0
    slope: float = 1.0
    intercept: float = 0.0


@dataclass(frozen=True)
class Certificate:
    """What the validation clips showed at the served threshold, in `conditions`. `advice` is for one not certified."""

    certified: bool
    max_risk: float
    clips: int = 0
    speakers: int = 0
    answered: int = 0
    wrong: int = 0
    advice: str = ""
    conditions: str = ""


@dataclass(frozen=True)
class Paths:
    """Where a model's inputs were. They are kept with its run, since its folder goes to devices and strangers."""

    data: list[str]
    noise: str | None
    voices: list[str]


@dataclass(frozen=True)
class Provenance:
    """Where the model came from. Recordings and speakers are given by digest.

    `training_splits` and `calibration_splits` have the recordings in each split. `trained_speakers` are those who
    shaped the weights, with `UNNAMED` for any without a name. Format 1 kept neither them nor which split a clip was
    in. `run_id` is the run that logged the model, and `weights` the URI of those that training can continue from.
    """

    name: str
    architecture: str
    features: str
    max_clips: int | None
    data_fingerprint: str
    training_splits: dict[str, list[str]]
    calibration_splits: dict[str, list[str]] = field(default_factory=dict)
    trained_speakers: list[str] | None = None
    synthetic_speech: bool = True
    generated_noise: bool = True
    language: str | None = None  # Format 1 left it to the voices.
    paths: Paths | None = None
    run_id: str | None = None
    weights: str | None = None

    @property
    def trained_digests(self) -> set[str]:
        return _untested(self.training_splits)

    @property
    def calibrated_digests(self) -> set[str]:
        return _untested(self.calibration_splits)


def _untested(splits: dict[str, list[str]]) -> set[str]:
    return {digest for split, digests in splits.items() if split != "test" for digest in digests}


@dataclass(frozen=True)
class Card:
    intents: list[str]
    environments: list[str]
    calibration: Calibration
    certificate: Certificate
    provenance: Provenance

    def to_json(self, files: list[str]) -> bytes:
        """`files` are the model's others, so that a copy that lacks one is refused."""
        serving: dict[str, Any] = asdict(self) | {"files": files}
        del serving["provenance"]["paths"]
        history = {name: serving.pop(name) for name in ("certificate", "provenance")}
        fields = {"format_version": FORMAT_VERSION, "serving": serving, "history": history}
        return json.dumps(fields, ensure_ascii=False, indent=1).encode()

    @classmethod
    def from_json(cls, data: bytes) -> tuple["Card", list[str]]:
        """The card, and the names of the model's other files."""
        fields = json.loads(data)
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"this model has format version {fields['format_version']}, and this release of slu reads up to "
                f"{FORMAT_VERSION}. Upgrade slu, or load the model with mlflow.pyfunc."
            )
        if fields["format_version"] == 1:
            fields = _from_format_1(fields)
        serving, history = fields["serving"], fields["history"]
        card = cls(
            serving["intents"],
            serving["environments"],
            Calibration(**serving["calibration"]),
            Certificate(**history["certificate"]),
            Provenance(**history["provenance"]),
        )
        return card, serving["files"]


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    provenance = fields["provenance"]
    provenance["paths"] = Paths(*(provenance.pop(name) for name in ("data", "noise", "voices")))
    provenance["training_splits"] = {"unknown": provenance.pop("trained_digests")}
    provenance["calibration_splits"] = {"unknown": provenance.pop("calibrated_digests")}
    return {"serving": fields | {"files": ["model.onnx"]}, "history": fields}
