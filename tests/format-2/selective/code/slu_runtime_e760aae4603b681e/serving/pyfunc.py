"""The MLflow wrapper around a predictor."""

import base64
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import PythonModel, PythonModelContext

from ..runtime import containers  # noqa: F401  Now, since MLflow may have deleted this code by the first clip.
from ..runtime.answer import COLUMNS, Prediction
from ..runtime.errors import AudioError, UserError
from ..runtime.parallel import parallel_map
from ..runtime.stored import StoredModel
from .predictor import Predictor, require_threshold

HEADER = pd.Index(list(COLUMNS))


class BadRequest(MlflowException, ValueError):
    """MLflow's server passes on the message of its own kind of error alone."""


class CommandModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._predictor = Predictor(StoredModel.read(Path(context.artifacts["card"]).parents[1]))

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        threshold = (params or {}).get("threshold")
        try:
            require_threshold(threshold)
        except UserError as error:
            raise BadRequest(str(error), INVALID_PARAMETER_VALUE) from None
        clips = model_input.to_numpy()[:, 0]  # The signature leaves one column, and finding it by name is slow.
        mapper = map if len(clips) == 1 else parallel_map
        return _frame(list(mapper(lambda audio: self._predict(audio, threshold), clips)), model_input.index)

    def _predict(self, audio: object, threshold: float | None) -> Prediction:
        """Over HTTP the audio is base64, perhaps in lines, which no audio file is. Text is never a path."""
        if isinstance(audio, str | bytes) and audio[:64].isascii():
            with suppress(ValueError):
                audio = base64.b64decode(audio[:0].join(audio.split()), validate=True)  # type: ignore[arg-type]
        if not isinstance(audio, bytes | bytearray):
            return Prediction.refusal(AudioError("unreadable", "expected the bytes of an audio file, or their base64"))
        return self._predictor.predict(bytes(audio), threshold)


class _SparkText(pd.arrays.StringArray):
    """`spark_udf` casts text columns to NumPy strings, which would turn an abstention into the intent "None"."""

    def astype(self, dtype: object, copy: bool = True) -> np.ndarray:
        return np.array([None if value is pd.NA else value for value in self], object)


def _frame(predictions: list[Prediction], index: pd.Index) -> pd.DataFrame:
    """Nulls are None or NA, never NaN, which the server would write although it is not JSON.

    Every column starts as objects, since inferring each one's type would take a tenth of a short clip's time.
    """
    in_spark = "pyspark" in sys.modules and sys.modules["pyspark"].TaskContext.get() is not None
    cells = np.array([list(one.row().values()) for one in predictions], object).reshape(-1, len(COLUMNS))
    frame = pd.DataFrame(cells, index, HEADER, object)
    for place, kind in enumerate(COLUMNS.values()):
        if kind == "double":
            numbers = cells[:, place].astype(float)
            frame.isetitem(place, pd.arrays.FloatingArray(numbers, np.isnan(numbers)))
        elif kind == "boolean":
            frame.isetitem(place, cells[:, place].astype(bool))
        elif in_spark:
            frame.isetitem(place, _SparkText(cells[:, place].copy()))
    return frame
