"""Running an ONNX graph on one clip."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, InvalidProtobuf

from .errors import UserError

Floats = NDArray[np.floating]

LONG_INPUT = 15 * 16_000  # samples. The runtime would otherwise keep all the memory that a long clip took.
_GIVING_BACK = onnxruntime.RunOptions()
_GIVING_BACK.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


def session(model: bytes) -> onnxruntime.InferenceSession:
    """On one thread, so a result never depends on the core count."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of clip.
    try:
        made = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except (InvalidArgument, InvalidProtobuf) as error:
        raise UserError("the model's graph is damaged; copy the model again") from error
    made._model_bytes = None  # It keeps them only to change providers.
    return made


class Graph:
    """One clip at a time, so a result never depends on other clips."""

    def __init__(self, model: bytes) -> None:
        self._session = session(model)
        self._inputs = [source.name for source in self._session.get_inputs()]
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, *inputs: NDArray) -> dict[str, Floats]:
        """Outputs by name. The graph's batch axis, which has one clip, is added and removed here."""
        batch = {name: array[None] for name, array in zip(self._inputs, inputs, strict=True)}
        results = self._session.run(self._outputs, batch, _GIVING_BACK if len(inputs[0]) > LONG_INPUT else None)
        return {name: result[0] for name, result in zip(self._outputs, results, strict=True)}
