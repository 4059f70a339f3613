"""Sharing encoder outputs between models that are scored on the same waveforms."""

import threading

import numpy as np

from slu.models.graph_partition import split_front_end
from slu.runtime.onnx_model import OnnxModel, Outputs
from slu.runtime.recognizers.protocol import Network
from slu.runtime.types import Waveform


class SharedNetworkLoader:
    """A `NetworkLoader` whose networks run each distinct front end, and each distinct graph, once for a waveform.

    Variants share their whole second-opinion graph. It has a front end of its own, so each front end has its own cache.
    """

    def __init__(self) -> None:
        self._networks: dict[bytes, Network] = {}
        self._front_ends: dict[bytes, Network] = {}

    def __call__(self, graph: bytes) -> Network:
        if graph not in self._networks:
            self._networks[graph] = _MemoizedNetwork(self._load_network(graph))
        return self._networks[graph]

    def _load_network(self, graph: bytes) -> Network:
        front_end_graph, trunk_graph = split_front_end(graph)
        if front_end_graph not in self._front_ends:
            self._front_ends[front_end_graph] = _MemoizedNetwork(OnnxModel(front_end_graph))
        front_end, trunk = self._front_ends[front_end_graph], OnnxModel(trunk_graph)

        def run_network(waveform: Waveform) -> Outputs:
            features = front_end(waveform)["features"]
            return {"features": features} | trunk(features)

        return run_network


class _MemoizedNetwork:
    """Keeps the outputs for each thread's last waveform. Callers must modify neither the waveform nor the outputs."""

    def __init__(self, network: Network) -> None:
        self._network, self._thread_state = network, threading.local()

    def __call__(self, waveform: Waveform) -> Outputs:
        state = self._thread_state
        if not hasattr(state, "waveform") or not np.array_equal(state.waveform, waveform):
            state.waveform, state.outputs = waveform, self._network(waveform)
        outputs: Outputs = state.outputs
        return outputs
