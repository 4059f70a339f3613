"""Writing an ONNX graph node by node, for pretrained weights that are converted without torch."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

OPSET, IR_VERSION = 20, 9
CONTRIB_DOMAIN = "com.microsoft"
MAX_WEIGHT = 63  # Seven-bit weights cannot saturate on x86 processors that lack VNNI.

Operand = str | NDArray | Sequence[int]  # the name of a value, or a constant


class GraphBuilder:
    """`inputs` gives each input's NumPy type and shape, in which a string is a dynamic axis.

    With a `weights_file`, the quantized matrices go there, beside the graph. onnxruntime then repacks them one at a
    time, and so loads in a third of the time and half the memory.
    """

    def __init__(
        self, inputs: Mapping[str, tuple[type, Sequence[int | str]]], weights_file: BinaryIO | None = None
    ) -> None:
        self._weights_file = weights_file
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        self._model, self._names = onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets), map(str, count())
        self._model.graph.name = "slu"
        for name, (dtype, shape) in inputs.items():
            element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            self._model.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))

    def add_node(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """Append a node, and return the name of its output."""
        output = next(self._names)
        self._append(operator, operands, [output], **attributes)
        return output

    def add_split(self, value: str, part_count: int, axis: int) -> list[str]:
        outputs = [next(self._names) for _ in range(part_count)]
        self._append("Split", [value], outputs, axis=axis, num_outputs=part_count)
        return outputs

    def add_linear(self, value: str, weight: NDArray, bias: NDArray | None = None) -> str:
        """Append `value @ weight.T + bias`, with weights quantized per output channel and activations at run time."""
        weight = weight.reshape(len(weight), -1)
        scale = np.maximum(np.abs(weight).max(1), 1e-12) / np.float32(MAX_WEIGHT)
        quantized = np.rint(weight / scale[:, None]).astype(np.int8).T
        optional_operands: list[Operand] = [] if bias is None else ["", bias]  # "" omits the zero point
        return self.add_node(
            "DynamicQuantizeMatMul", value, quantized, scale, *optional_operands, domain=CONTRIB_DOMAIN
        )

    def serialize(self, outputs: Mapping[str, str]) -> bytes:
        """Return the graph, with the float values in `outputs` under their keys."""
        for name, value in outputs.items():
            self._append("Identity", [value], [name])
            self._model.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        return self._model.SerializeToString()

    def _append(self, operator: str, operands: Sequence[Operand], outputs: Sequence[str], **attributes: Any) -> None:
        inputs = [operand if isinstance(operand, str) else self._add_constant(operand) for operand in operands]
        self._model.graph.node.append(helper.make_node(operator, inputs, outputs, **attributes))

    def _add_constant(self, constant: NDArray | Sequence[int]) -> str:
        name = next(self._names)
        tensor = numpy_helper.from_array(np.asarray(constant), name)
        if (file := self._weights_file) and tensor.data_type == onnx.TensorProto.INT8:
            set_external_data(tensor, Path(file.name).name, file.tell(), len(tensor.raw_data))
            file.write(tensor.raw_data)
            tensor.ClearField("raw_data")
        self._model.graph.initializer.append(tensor)
        return name
