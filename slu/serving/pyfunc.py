"""The MLflow pyfunc wrapper around a predictor."""

import base64
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import PythonModel, PythonModelContext

from ..runtime.audio import containers  # noqa: F401  Imported now: MLflow may delete this code before the first clip.
from ..runtime.errors import AudioError, UserError
from ..runtime.parallel import parallel_map
from ..runtime.prediction import COLUMNS, Prediction
from .predictor import Predictor, StoredModel

AUDIO_COLUMN = "audio"
COLUMN_INDEX = pd.Index(list(COLUMNS))
MISSING_COLUMN_MESSAGE = (
    f"the input has no column named {AUDIO_COLUMN!r}. Pass {{{AUDIO_COLUMN!r}: [clip, ...]}} or a DataFrame with that "
    "column, where each clip is the bytes of an audio file or their base64"
)


class BadRequestError(MlflowException, ValueError):
    """MLflow's server returns the message of an error only if it is an `MlflowException`."""

    def serialize_as_json(self) -> str:
        """Restore the original message, to which the server has prepended all of the request's audio."""
        self.message = str(self)
        return str(super().serialize_as_json())


class CommandModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self._predictor = Predictor(StoredModel.read(Path(context.artifacts["card"]).parents[1]))

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        """`params` has `threshold` and the JSON text of a `context`. The argument `context` is MLflow's own."""
        params = params or {}
        try:
            clips, index = _extract_clips(model_input)
            threshold = self._predictor.resolve_threshold(params.get("threshold"))
            predictor = self._predictor.with_context(params.get("context"))
        except UserError as error:
            raise BadRequestError(str(error), INVALID_PARAMETER_VALUE) from None
        map_clips = map if len(clips) == 1 else parallel_map
        return _build_frame(list(map_clips(partial(_predict_clip, predictor, threshold), clips)), index)


def _extract_clips(model_input: pd.DataFrame) -> tuple[list[object], pd.Index]:
    """Return the clips, and the index of their predictions. Raise `UserError` if the column is missing."""
    if model_input.columns.empty:
        raise UserError(MISSING_COLUMN_MESSAGE)
    clips = model_input.to_numpy()[:, 0].tolist()  # The signature leaves one column, and a lookup by name is slow.
    # MLflow turns {"audio": [A, B]} into one row that holds the list, if all of its items are strings.
    if len(clips) == 1 and isinstance(clips[0], list) and not _is_spark_task():
        return clips[0], pd.RangeIndex(len(clips[0]))
    return clips, model_input.index


def _predict_clip(predictor: Predictor, threshold: float, audio: object) -> Prediction:
    """Over HTTP, `audio` is base64, perhaps in lines. No audio file is valid base64, and text is never a path."""
    if isinstance(audio, str | bytes) and audio[:64].isascii():
        with suppress(ValueError):
            audio = base64.b64decode(audio[:0].join(audio.split()), validate=True)  # type: ignore[arg-type]
    if not isinstance(audio, bytes | bytearray):
        error = AudioError("unreadable", "expected the bytes of an audio file, or their base64")
        return Prediction.from_error(error)
    return predictor.predict(bytes(audio), threshold)


def _is_spark_task() -> bool:
    return "pyspark" in sys.modules and sys.modules["pyspark"].TaskContext.get() is not None


class _SparkStringArray(pd.arrays.StringArray):
    """`spark_udf` casts text columns to NumPy strings, which would turn an abstention into the intent "None"."""

    def astype(self, dtype: object, copy: bool = True) -> np.ndarray:
        return np.array([None if value is pd.NA else value for value in self], object)


def _build_frame(predictions: list[Prediction], index: pd.Index) -> pd.DataFrame:
    """Return a table whose nulls are None or NA. The server would write NaN, which is not valid JSON.

    Every column starts as objects, since inferring their types would take a tenth of a short clip's time.
    """
    is_spark_task = _is_spark_task()
    rows = [list(prediction.to_row().values()) for prediction in predictions]
    cells = np.array(rows, object).reshape(-1, len(COLUMNS))
    frame = pd.DataFrame(cells, index, COLUMN_INDEX, object)
    for column, mlflow_type in enumerate(COLUMNS.values()):
        if mlflow_type == "double":
            numbers = cells[:, column].astype(float)
            frame.isetitem(column, pd.arrays.FloatingArray(numbers, np.isnan(numbers)))
        elif mlflow_type == "boolean":
            frame.isetitem(column, cells[:, column].astype(bool))
        elif is_spark_task:
            frame.isetitem(column, _SparkStringArray(cells[:, column].copy()))
    return frame
