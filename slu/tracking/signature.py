"""The signature and the input example of a logged model."""

import base64

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from slu.runtime.audio.wav import encode_wav
from slu.runtime.prediction import COLUMNS
from slu.runtime.types import SAMPLE_RATE, Seconds
from slu.serving.pyfunc import AUDIO_COLUMN

EXAMPLE_DURATION: Seconds = 0.1
EXAMPLE_FREQUENCY_HZ = 440


def build_signature(default_threshold: float) -> ModelSignature:
    """The input column is untyped and optional, so that the model validates it.

    As binary, one bad row would fail a whole request. If it were required, MLflow's error would quote all the audio.
    """
    return ModelSignature(
        Schema([ColSpec(AnyType(), AUDIO_COLUMN, required=False)]),
        Schema([ColSpec(column_type, name, required=name == "abstained") for name, column_type in COLUMNS.items()]),
        ParamSchema([ParamSpec("threshold", "double", default_threshold), ParamSpec("context", "string", "")]),
    )


def build_input_example() -> pd.DataFrame:
    """Return one row with the base64 of a generated tone. A model is shared, so it must not contain a recording."""
    times = np.arange(round(EXAMPLE_DURATION * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    tone = np.sin(2 * np.pi * EXAMPLE_FREQUENCY_HZ * times) / 4
    return pd.DataFrame({AUDIO_COLUMN: [base64.b64encode(encode_wav(tone)).decode()]})
