"""The front end as the ONNX graph that is served. Training computes its features with the same graph."""

from functools import partial
from pathlib import Path

import torch

from slu.models.export import export_module, quantize_graph
from slu.models.logmel import MEL_BAND_COUNT, LogMel
from slu.models.whisper import WHISPER_SIZES, WhisperEncoder
from slu.runtime.audio.silence import trim_silence
from slu.runtime.onnx_model import OnnxModel
from slu.runtime.types import SAMPLE_RATE, Floats, Waveform
from slu.settings import Features
from slu.storage.cache import CacheSection, get_or_build

GRAPH_FILE = "graph.onnx"


class FrontEnd:
    """A feature extractor. `model` is its serialized ONNX model, and `channels` the size of one frame of features."""

    def __init__(self, name: Features, precision: str, cache_directory: Path) -> None:
        self.name = name
        self.channels = MEL_BAND_COUNT if name == "logmel" else 2 * WHISPER_SIZES[name].width
        entry = CacheSection.FRONT_ENDS.get_entry_path(cache_directory, name, precision)
        get_or_build(entry, partial(_write_graph, name, precision))
        self.model = (entry / GRAPH_FILE).read_bytes()
        self._onnx_model = OnnxModel(self.model)

    def __call__(self, waveform: Waveform) -> Floats:
        """Return the features (frames, channels) of `waveform` (samples,), after trimming its silence."""
        return self._onnx_model(trim_silence(waveform))["features"]


def _write_graph(name: Features, precision: str, output_directory: Path) -> None:
    module = LogMel() if name == "logmel" else WhisperEncoder(WHISPER_SIZES[name])
    model_bytes = export_module(module, {"waveform": torch.zeros(1, SAMPLE_RATE)}, ["features"])
    if name != "logmel" and precision == "int8":
        model_bytes = quantize_graph(model_bytes)
    (output_directory / GRAPH_FILE).write_bytes(model_bytes)
