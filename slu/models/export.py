"""Export of modules to ONNX, quantization, and merging of a front end's graph with a network's."""

import io
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from onnx import compose, numpy_helper
from torch import Tensor, nn

from slu.models.layers import WIDTH
from slu.models.selective import MARGIN_COUNT, SelectionHead

OPSET_VERSION = 20
TRACE_FRAME_COUNT = 37  # of the example input; the exported graph accepts any length
SCALAR_OUTPUTS = ("snr_db", "selection")  # shape (batch,), so they have no length axis
# The attribute of `WhisperEncoder` that holds its `LogMel`. The exporter puts it in the names of that module's nodes.
LOGMEL_ATTRIBUTE_NAME = "logmel"


def export_module(module: nn.Module, example_inputs: Mapping[str, Tensor], output_names: Sequence[str]) -> bytes:
    """Trace `module` on `example_inputs`, a batch of one, and return an ONNX model whose lengths are all dynamic."""
    dynamic_axes = {
        name: {1: f"{name}_length"} for name in (*example_inputs, *output_names) if name not in SCALAR_OUTPUTS
    }
    if "ancestors" in dynamic_axes:
        dynamic_axes["ancestors"][2] = "ancestors_length"
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter takes a fraction of a second, whereas torch.export takes many seconds.
        torch.onnx.export(
            module.eval(),
            tuple(example_inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example_inputs),
            output_names=list(output_names),
            dynamic_axes=dynamic_axes,
            opset_version=OPSET_VERSION,
            dynamo=False,
        )
    return buffer.getvalue()


def quantize_graph(model_bytes: bytes) -> bytes:
    """Return the ONNX model with int8 matrix products, except for those that compute the log-mel spectrogram."""
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(model_bytes)
    logmel_nodes = [node.name for node in model.graph.node if LOGMEL_ATTRIBUTE_NAME in node.name]
    logging.disable(logging.WARNING)  # The quantizer recommends a preprocessing pass that the runtime performs anyway.
    try:
        with TemporaryDirectory() as directory:
            output_path = Path(directory, "graph.onnx")
            quantize_dynamic(
                model,
                output_path,
                op_types_to_quantize=["MatMul"],
                nodes_to_exclude=logmel_nodes,
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate on x86 processors that lack VNNI.
            )
            return output_path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


class _ExportWrapper(nn.Module):
    """Adapts a network to the tracer: it takes unpadded features, and returns the outputs in `output_names`."""

    def __init__(self, network: nn.Module, output_names: Sequence[str]) -> None:
        super().__init__()
        self.network = network
        self.output_names = output_names

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(features, torch.ones_like(features[:, :, :1]))
        return tuple(outputs[name] for name in self.output_names)


def export_network(
    front_end_bytes: bytes, network: nn.Module, channel_count: int, output_names: Sequence[str]
) -> bytes:
    """Return one ONNX model from `waveform` to `output_names` and to `features`, which the rescorer reads."""
    front_end = onnx.load_from_string(front_end_bytes)
    example_inputs = {"features": torch.zeros(1, TRACE_FRAME_COUNT, channel_count)}
    trunk_bytes = export_module(_ExportWrapper(network.cpu(), output_names), example_inputs, output_names)
    trunk = onnx.load_from_string(trunk_bytes)
    trunk.ir_version = front_end.ir_version
    _store_weights_as_float16(trunk.graph)
    features = trunk.graph.input[0]
    front_end = compose.add_prefix(front_end, "front_end", rename_inputs=False, rename_outputs=False)
    merged = compose.merge_models(front_end, trunk, io_map=[("features", "features")], name="slu")
    merged.graph.output.append(features)
    return merged.SerializeToString()


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the size of the weight matrices in place. The runtime casts them back to float32 once, at load time."""
    for initializer in graph.initializer:
        if initializer.data_type == onnx.TensorProto.FLOAT and len(initializer.dims) > 1:
            name, float16_name = initializer.name, f"{initializer.name}_float16"
            weights = numpy_helper.to_array(initializer).astype("float16")
            initializer.CopyFrom(numpy_helper.from_array(weights, float16_name))
            graph.node.insert(0, onnx.helper.make_node("Cast", [float16_name], [name], to=onnx.TensorProto.FLOAT))


def export_selection_head(head: SelectionHead) -> bytes:
    example_inputs = {"pooled": torch.zeros(1, WIDTH), "evidence": torch.zeros(1, MARGIN_COUNT)}
    return export_module(head, example_inputs, ["selection"])
