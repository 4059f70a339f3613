"""Every setting, declared once. Each is a command-line flag, an `mlflow run -P` parameter and a `SLU_*` variable."""

import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

FILM_MODEL_NAME, SELECTIVE_MODEL_NAME, PRETRAINED_MODEL_NAME = "slu-film", "slu-selective", "slu-pretrained"
HOME_ASSISTANT_DATA = Path("home-assistant")  # in `data`, the built-in sentences. Real paths are absolute there.

Features = Literal["whisper", "whisper-base", "logmel"]


def resolve_path(path: Path) -> Path:
    """Return the absolute form of a user-supplied `path`. Raise `ValueError` if it is missing or ambiguous."""
    candidates = _list_candidate_paths(path)
    existing_paths = [candidate for candidate in candidates if candidate.exists()]
    if len(existing_paths) > 1:
        raise ValueError(f"{path} could be {existing_paths[0]} or {existing_paths[1]}; give the full path")
    if not existing_paths:
        raise ValueError(f"no such file or directory: {' or '.join(map(str, candidates))}")
    return existing_paths[0]


def _list_candidate_paths(path: Path) -> list[Path]:
    """Return `path` under each directory that it may be relative to.

    `mlflow run` sets the working directory to the project's, not the caller's. The caller's directory can only be
    inferred from the tracking URI, since the default store, mlflow.db, is in it.
    """
    base_directories = [Path.cwd()]
    tracking_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if "MLFLOW_RUN_ID" in os.environ and tracking_uri.startswith("sqlite:///"):
        from urllib.parse import unquote

        base_directories.append(Path(unquote(tracking_uri.removeprefix("sqlite:///"))).parent)
    return sorted({(directory / path.expanduser()).resolve() for directory in base_directories})


def _split_commas(value: object) -> object:
    """Split a string into its non-empty comma-separated items. Return any other `value` unchanged."""
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _split_paths(value: object) -> object:
    """Split `value` at commas, unless all of it is one existing path, which may have a comma in its name."""
    try:
        return [resolve_path(Path(value))] if isinstance(value, str | Path) else value
    except ValueError, OSError:
        return _split_commas(str(value))


def _split_data(value: object) -> object:
    return [value] if str(value) == HOME_ASSISTANT_DATA.name else _split_paths(value)


def _resolve_data_item(item: str | Path) -> Path:
    """Return `HOME_ASSISTANT_DATA` for that constant or the bare word, and otherwise the absolute path.

    It needs the text as typed, since `Path` would drop the `./` that marks a directory of that name.
    """
    if item == HOME_ASSISTANT_DATA:
        return HOME_ASSISTANT_DATA
    if item != HOME_ASSISTANT_DATA.name:
        return resolve_path(Path(item))
    if existing_paths := [path for path in _list_candidate_paths(HOME_ASSISTANT_DATA) if path.exists()]:
        raise ValueError(
            f"it could be Home Assistant's built-in sentences or {existing_paths[0]}; write ./{item} for that path, "
            "or rename it to use the built-in sentences"
        )
    return HOME_ASSISTANT_DATA


def _resolve_voice(name: str) -> str:
    """Return the absolute path if `name` is an ONNX file, and otherwise `name` unchanged."""
    return str(resolve_path(Path(name))) if name.endswith(".onnx") else name


def _validate_model_name(name: str) -> str:
    """Reject a `name` that would not round-trip through a model URI and a registry search."""
    if not name:
        raise ValueError("a name cannot be empty")
    if name != name.strip() or not name.isprintable() or set(name) & set('/\\:@%?#"') or name.startswith("."):
        raise ValueError('a name cannot have / \\ : @ % ? # or ", start with a dot, or start or end with a space')
    return name


ModelName = Annotated[str, AfterValidator(_validate_model_name)]
ExistingPath = Annotated[Path, AfterValidator(resolve_path)]
Voice = Annotated[str, AfterValidator(_resolve_voice)]
Snr = Annotated[float, Field(ge=-40, le=60)]
PathList = Annotated[tuple[ExistingPath, ...], NoDecode, BeforeValidator(_split_paths)]
DataList = Annotated[
    tuple[Annotated[Path, BeforeValidator(_resolve_data_item)], ...], NoDecode, BeforeValidator(_split_data)
]
StringList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
VoiceList = Annotated[tuple[Voice, ...], NoDecode, BeforeValidator(_split_commas)]
SnrList = Annotated[tuple[Snr, ...], NoDecode, BeforeValidator(_split_commas)]


class CommonSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SLU_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    data: DataList = Field(
        (),
        description="comma-separated sentence files, CSV manifests, directory-per-intent or FSC datasets, "
        "and home-assistant for its built-in sentences",
    )
    noise: ExistingPath | None = Field(None, description="ESC-50 directory, or one subdirectory per environment")
    cache_dir: Path = Field(user_cache_path("slu"), description="cache directory for speech, audio and features")
    cache_gb: float = Field(20.0, ge=0, description="cache size limit in GB, enforced after each run")


def get_cache_directory() -> Path:
    """Return `cache_dir` for a command without settings, whatever the variables of the other settings hold."""
    return CommonSettings(data=(), noise=None, cache_gb=0).cache_dir


class ModelSettings(CommonSettings):
    """The settings of every entry point that creates a model."""

    max_clips: int | None = Field(None, ge=1, description="approximate limit on command clips, for a quick run")
    max_risk: float = Field(0.02, gt=0, lt=1, description="maximum error rate among accepted commands")
    language: str | None = Field(None, description="for files that declare none (default: the first voice's, or en)")
    lexicon: ExistingPath | None = Field(None, description="YAML from written to spoken forms: `Xiaomi: [shao mee]`")
    voices: VoiceList = Field((), description="Piper voices, the last for testing; or espeak (default: the language's)")


class BuildSettings(ModelSettings):
    """Register a model of the pretrained transducer and your sentences, with no training."""

    name: ModelName = Field(PRETRAINED_MODEL_NAME, max_length=200, description="registered model name")


class TrainingSettings(ModelSettings):
    features: Features = Field("whisper", description="the front end: whisper (tiny), whisper-base or logmel")
    seed: int = Field(0, ge=0, lt=2**32, description="random seed for the weights, data order and masks")
    epochs: int | None = Field(None, ge=1, description="passes over the data (default: chosen from its size)")
    lr: float | None = Field(None, gt=0, le=1, description="peak learning rate (default: by model type)")
    batch_size: int | None = Field(None, ge=1, description="clips per training step (default: by model type)")
    copies: int | None = Field(
        None, ge=1, description="cached augmented copies per clip, for whisper (default: by data size)"
    )
    label_smoothing: float = Field(0.05, ge=0, lt=1, description="label smoothing for a classifier")
    weight_decay: float = Field(0.2, ge=0, description="AdamW's weight decay")
    encoder: Literal["int8", "float32"] = Field("int8", description="precision of the whisper encoder")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="training device")
    second_opinion: bool | None = Field(
        None,
        description="whether sentences are also heard by the pretrained transducer (650 MB), and whether train_film's "
        "classifier runs the other whisper size when its confidence is low (default: true, with whisper features)",
    )


_BASE_DESCRIPTION = "model URI to warm-start from after an edit; its data and settings are the defaults"


class TrainFilmSettings(TrainingSettings):
    """Train three CNN variants, compare them, and register the better FiLM model and the baseline."""

    name: ModelName = Field(FILM_MODEL_NAME, max_length=200, description="registered model name")
    base: str | None = Field(None, description=_BASE_DESCRIPTION)
    environment_weight: float = Field(0.3, ge=0, description="weight of the environment loss")
    snr_weight: float = Field(0.1, ge=0, description="weight of the SNR loss")


class TrainSelectiveSettings(TrainingSettings):
    """Train the three-head transformer and register it."""

    name: ModelName = Field(SELECTIVE_MODEL_NAME, max_length=200, description="registered model name")
    base: str | None = Field(None, description=_BASE_DESCRIPTION)
    coverage: float = Field(0.8, gt=0, le=1, description="target coverage of the selection head")
    coverage_penalty: float = Field(32.0, ge=0, description="lambda in the SelectiveNet loss")
    selective_weight: float = Field(0.5, gt=0, le=1, description="alpha in the SelectiveNet loss")


class CalibrateSettings(CommonSettings):
    """Compare abstention methods on one model, and register a new version with the best."""

    model: str | None = Field(
        None, description="an MLflow model URI (default: the staged selective model, or build's if it is the newest)"
    )
    max_risk: float | None = Field(
        None, gt=0, lt=1, description="maximum error rate among accepted commands (default: the model's own)"
    )


class EvaluateNoiseSettings(CommonSettings):
    """Sweep models over environments and SNRs, and count their false accepts."""

    model: StringList = Field(
        (), description="model URIs (default: the staged FiLM, baseline and selective models, or build's if newest)"
    )
    snrs: SnrList = Field((20, 10, 5, 0, -5), min_length=1, description="SNRs in dB, in addition to clean speech")
    non_commands: PathList = Field((), description="manifests or directories of recordings to be rejected")
    talk: ExistingPath | None = Field(
        None, description="background speech of any length, to mix in and to measure false alarms on"
    )
    rooms: ExistingPath | None = Field(None, description="room impulse responses (default: simulated)")
    log_audio: bool | None = Field(None, description="log confident errors as audio (default: to a local store only)")


class PromoteSettings(CommonSettings):
    """Move a version to production if it passes the gate."""

    model: str | None = Field(None, description="a registered version (default: the newest staged one)")
    allow_uncertified: bool = Field(False, description="accept a version whose risk is not certified")
    allow_losses: bool = Field(False, description="accept a version that lacks intents or slot values of production's")


class MainSettings(TrainingSettings):
    """Train both models, calibrate, sweep and promote."""

    allow_uncertified: bool = Field(False, description=PromoteSettings.model_fields["allow_uncertified"].description)
    allow_losses: bool = Field(False, description=PromoteSettings.model_fields["allow_losses"].description)
    log_audio: bool | None = Field(None, description=EvaluateNoiseSettings.model_fields["log_audio"].description)


ENTRY_POINTS: dict[str, type[CommonSettings]] = {
    "build": BuildSettings,
    "train_film": TrainFilmSettings,
    "train_selective": TrainSelectiveSettings,
    "calibrate": CalibrateSettings,
    "evaluate_noise": EvaluateNoiseSettings,
    "promote": PromoteSettings,
    "main": MainSettings,
}
