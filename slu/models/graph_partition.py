"""Partitioning of a stored ONNX model at its `features` tensor.

This module does not import torch, so that the entry points that only evaluate models start faster.
"""

import onnx


def split_front_end(model_bytes: bytes) -> tuple[bytes, bytes]:
    """Return the front end and the trunk of a model, so that models with the same front end can share its output."""
    model = onnx.load_from_string(model_bytes)
    output_names = [output.name for output in model.graph.output if output.name != "features"]
    extractor = onnx.utils.Extractor(model)
    front_end = extractor.extract_model(["waveform"], ["features"])
    trunk = extractor.extract_model(["features"], output_names)
    return front_end.SerializeToString(), trunk.SerializeToString()
