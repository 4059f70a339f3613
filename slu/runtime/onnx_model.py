"""Running an ONNX graph on one clip."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from .errors import DamagedModelError
from .parallel import CPU_COUNT
from .types import SAMPLE_RATE, Floats

Outputs = Mapping[str, Floats]

onnxruntime.disable_telemetry_events()  # For a host program that imported onnxruntime before this package.

MAX_THREADS = 8

# After a longer input the memory arena is shrunk, since onnxruntime would keep its peak allocation.
MAX_SAMPLES_WITHOUT_SHRINKING = 15 * SAMPLE_RATE
_SHRINK_ARENA = onnxruntime.RunOptions()
_SHRINK_ARENA.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


def get_run_options(sample_count: int) -> onnxruntime.RunOptions | None:
    return _SHRINK_ARENA if sample_count > MAX_SAMPLES_WITHOUT_SHRINKING else None


def create_session(graph: bytes | Path, use_all_cores: bool = False) -> onnxruntime.InferenceSession:
    """Return a CPU session. Only a large graph gains from `use_all_cores`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(CPU_COUNT, MAX_THREADS) if use_all_cores else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # It would starve other clips.
    options.enable_mem_pattern = False  # It would keep an allocation plan for every input length.
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:
        raise DamagedModelError("ONNX graph", "onnxruntime cannot load it") from error
    session._model_bytes = None  # The session keeps this copy only to change providers.
    return session


class OnnxModel:
    """A graph that runs at batch size 1, so that a result never depends on other clips."""

    def __init__(self, graph: bytes) -> None:
        self._session = create_session(graph)
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._output_names = [node.name for node in self._session.get_outputs()]

    def __call__(self, *inputs: NDArray) -> dict[str, Floats]:
        """Return the outputs by name. Neither `inputs` nor the outputs have the batch axis."""
        batch = {name: array[None] for name, array in zip(self._input_names, inputs, strict=True)}
        outputs = self._session.run(self._output_names, batch, get_run_options(len(inputs[0])))
        return {name: output[0] for name, output in zip(self._output_names, outputs, strict=True)}
