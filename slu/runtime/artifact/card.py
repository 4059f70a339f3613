"""The model card: every constant that affects an answer, and the model's history."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..audio.silence import SilenceConfig
from ..confidence import Calibration
from ..recognizers.config import RecognizerConfig
from ..schema import Count, Probability, parse_value
from ..streaming.config import EndpointingConfig

CARD_FILE = "card.json"
FORMAT_VERSION = 3
HISTORY_KEYS = ("certificate", "provenance")
UNNAMED_SPEAKER = "unnamed"


@dataclass(frozen=True)
class Certificate:
    """The validation counts at the served threshold, under `conditions`. `advice` says why it is not `certified`."""

    certified: bool
    max_risk: Probability
    clips: Count = 0
    speakers: Count = 0
    answered: Count = 0
    wrong: Count = 0
    advice: str = ""
    conditions: str = ""


@dataclass(frozen=True)
class InputPaths:
    """The paths of a model's inputs. Its run stores them, since the model's own files are shared with others."""

    data: list[str]
    noise: str | None
    voices: list[str]
    lexicon: str | None = None


@dataclass(frozen=True)
class Provenance:
    """Where the model came from. Recordings and speakers are identified by digest.

    `training_splits` and `calibration_splits` list the recordings in each split. `trained_speakers` affected the
    weights, with `UNNAMED_SPEAKER` for any without a name. Format 1 stored neither those, nor the splits, nor
    `language`. `run_id` is the run that logged the model, and `weights` the URI of its checkpoint.
    """

    name: str
    architecture: Literal["baseline", "film", "film_snr", "selective", "pretrained"]
    features: Literal["whisper", "whisper-base", "logmel", "parakeet"]
    max_clips: Count | None
    data_fingerprint: str
    training_splits: dict[str, list[str]]
    calibration_splits: dict[str, list[str]] = field(default_factory=dict)
    trained_speakers: list[str] | None = None
    synthetic_speech: bool = True
    generated_noise: bool = True
    language: str | None = None
    paths: InputPaths | None = None
    run_id: str | None = None
    weights: str | None = None

    @property
    def version_label(self) -> str:
        """A name for a model that was not loaded from a registry."""
        return f"{self.name} from run {self.run_id}" if self.run_id else self.name

    @property
    def trained_digests(self) -> set[str]:
        return _get_fitted_digests(self.training_splits)

    @property
    def calibrated_digests(self) -> set[str]:
        return _get_fitted_digests(self.calibration_splits)


def _get_fitted_digests(splits: dict[str, list[str]]) -> set[str]:
    return {digest for split, digests in splits.items() if split != "test" for digest in digests}


@dataclass(frozen=True)
class ModelCard:
    intents: list[str]
    environments: list[str]
    recognizer: RecognizerConfig
    calibration: Calibration
    certificate: Certificate
    provenance: Provenance
    silence: SilenceConfig = SilenceConfig()
    endpointing: EndpointingConfig = EndpointingConfig()

    def to_json(self, checksums: dict[str, str]) -> bytes:
        """Serialize the card with the `checksums` of the model's other files, and without `provenance.paths`."""
        serving: dict[str, Any] = asdict(self) | {"files": checksums}
        serving["provenance"]["paths"] = None
        history = {key: serving.pop(key) for key in HISTORY_KEYS}
        document = {"format_version": FORMAT_VERSION, "serving": serving, "history": history}
        return json.dumps(document, ensure_ascii=False, indent=1).encode()

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "ModelCard":
        """Parse a card of the current format. Raise `ValueError` for a missing, unknown or invalid value."""
        if unknown_keys := document.keys() - {"format_version", "serving", "history"}:
            raise ValueError(f"{min(unknown_keys)} is not a known key")
        if overlap := document["serving"].keys() & document["history"].keys():
            raise ValueError(f"{min(overlap)} is under both serving and history")
        values = document["serving"] | document["history"]
        del values["files"]
        card: ModelCard = parse_value(cls, values, "card")
        if not card.intents or len(set(card.intents)) < len(card.intents):
            raise ValueError("card.intents is empty or has a duplicate")
        return card
