"""NVIDIA's Parakeet TDT as three int8 ONNX graphs, written straight from the published weights.

It is a token-and-duration transducer (Xu et al., 2023): a FastConformer encoder (Rekesh et al., 2023) at 12.5 frames
a second, an LSTM prediction network, and a joint network that gives a token and a duration of 0 to 4 frames.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from safetensors import safe_open
from tqdm import tqdm

from slu.models.onnx_builder import GraphBuilder
from slu.runtime.audio.io import CODEC_PADDING, MAX_SECONDS
from slu.runtime.decoding.transducer import (
    ENCODER_FILE,
    ENCODER_WEIGHTS_FILE,
    JOINT_FILE,
    PREDICTOR_FILE,
    TOKENS_FILE,
    TRANSDUCER_FILES,
)
from slu.runtime.types import SAMPLE_RATE
from slu.storage.cache import CacheSection, get_or_build
from slu.storage.hub import REVISIONS, HubFile, download_files

REPOSITORY = "nvidia/parakeet-tdt-0.6b-v3"
WEIGHTS, TOKENIZER = HubFile(REPOSITORY, "model.safetensors"), HubFile(REPOSITORY, "tokenizer.json")
LANGUAGES = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()

WINDOW, HOP, FFT_SIZE, MEL_BANDS, PREEMPHASIS = 400, 160, 512, 128, 0.97
LOG_FLOOR, EPSILON = 2**-24, 1e-5
LAYERS, WIDTH, HEADS, KERNEL, SUBSAMPLING = 24, 1024, 8, 9, 8
HEAD_WIDTH = WIDTH // HEADS
MAX_FRAMES = math.ceil((MAX_SECONDS + CODEC_PADDING + 1) * SAMPLE_RATE / HOP / SUBSAMPLING)
LSTM_LAYERS, LSTM_WIDTH = 2, 640
TOKEN_COUNT, DURATION_COUNT = 8193, 5  # The last token is the blank.

WeightReader = Callable[[str], NDArray[np.float32]]


def get_transducer_files(cache_directory: Path) -> dict[str, Path]:
    """Return the converted model's files by name, downloading and converting it if the cache lacks it."""
    entry = CacheSection.TRANSDUCERS.get_entry_path(cache_directory, REPOSITORY, REVISIONS[REPOSITORY])
    get_or_build(entry, _convert)
    return {name: entry / name for name in TRANSDUCER_FILES}


def _convert(directory: Path) -> None:
    weights_file, tokenizer_file = download_files([WEIGHTS, TOKENIZER])
    (directory / TOKENS_FILE).write_text(json.dumps(_read_tokens(tokenizer_file), ensure_ascii=False), "utf-8")
    with safe_open(weights_file, "np") as weights, (directory / ENCODER_WEIGHTS_FILE).open("wb") as encoder_weights:
        (directory / PREDICTOR_FILE).write_bytes(_build_predictor(weights.get_tensor))
        (directory / JOINT_FILE).write_bytes(_build_joint(weights.get_tensor))
        (directory / ENCODER_FILE).write_bytes(_EncoderBuilder(weights.get_tensor, encoder_weights).build())


def _read_tokens(tokenizer_file: Path) -> list[str]:
    """Return each token's text, with a space before a word. Control tokens and the blank have none."""
    tokenizer, tokens = json.loads(tokenizer_file.read_bytes()), [""] * TOKEN_COUNT
    for text, index in tokenizer["model"]["vocab"].items():
        is_control = len(text) > 2 and text.startswith("<") and text.endswith(">")
        tokens[index] = "" if is_control else text.replace("\N{LOWER ONE EIGHTH BLOCK}", " ")
    return tokens


def _build_predictor(read: WeightReader) -> bytes:
    """From `tokens` (n,) and the LSTM's `state` (n, 2560) to `prediction` (n, LSTM_WIDTH) and `next_state`."""
    graph = GraphBuilder({"tokens": (np.int64, ["n"]), "state": (np.float32, ["n", 2 * LSTM_LAYERS * LSTM_WIDTH])})
    add, states, next_states = graph.add_node, graph.add_split("state", 2 * LSTM_LAYERS, axis=1), []
    x = add("Cast", add("Gather", read("decoder.embedding.weight").astype(np.float16), "tokens"), to=TensorProto.FLOAT)
    for layer in range(LSTM_LAYERS):
        hidden, cell = states[2 * layer : 2 * layer + 2]
        products = [
            graph.add_linear(value, *(read(f"decoder.lstm.{kind}_{source}_l{layer}") for kind in ("weight", "bias")))
            for value, source in ((x, "ih"), (hidden, "hh"))
        ]
        input_gate, forget_gate, update, output_gate = graph.add_split(add("Add", *products), 4, axis=1)
        kept = add("Mul", add("Sigmoid", forget_gate), cell)
        cell = add("Add", kept, add("Mul", add("Sigmoid", input_gate), add("Tanh", update)))
        x = add("Mul", add("Sigmoid", output_gate), add("Tanh", cell))
        next_states += [x, cell]
    prediction = graph.add_linear(x, *_read_affine(read, "decoder.decoder_projector"))
    return graph.serialize({"prediction": prediction, "next_state": add("Concat", *next_states, axis=1)})


def _build_joint(read: WeightReader) -> bytes:
    """From one `frame` and `prediction` (n, LSTM_WIDTH) to the log-probabilities of `tokens` and `durations`."""
    graph = GraphBuilder({"frame": (np.float32, [LSTM_WIDTH]), "prediction": (np.float32, ["n", LSTM_WIDTH])})
    add, (weight, bias) = graph.add_node, _read_affine(read, "joint.head")
    hidden = add("Relu", add("Add", "prediction", "frame"))
    tokens = graph.add_linear(hidden, weight[:TOKEN_COUNT], bias[:TOKEN_COUNT])
    durations = add("Gemm", hidden, weight[TOKEN_COUNT:], bias[TOKEN_COUNT:], transB=1)
    return graph.serialize({"tokens": add("LogSoftmax", tokens), "durations": add("LogSoftmax", durations)})


class _EncoderBuilder:
    """From `waveform` (samples,) to `frames` (frames, LSTM_WIDTH). Inside, sequences are (frames, channels)."""

    def __init__(self, read: WeightReader, weights_file: BinaryIO) -> None:
        self._read, self._graph = read, GraphBuilder({"waveform": (np.float32, ["samples"])}, weights_file)
        self._add = self._graph.add_node

    def build(self) -> bytes:
        add, positions = self._add, _compute_relative_positions()
        x = self._subsample(self._compute_log_mel("waveform"))
        position_indices, shift_indices, window_indices = self._compute_indices(x)
        for layer in tqdm(range(LAYERS), "Converting the transducer", unit="layer"):
            name = f"encoder.layers.{layer}"
            x = add("Add", x, self._feed_forward(x, name, "feed_forward1"))
            x = add("Add", x, self._attend(x, name, positions, position_indices, shift_indices))
            x = add("Add", x, self._convolve(x, name, window_indices))
            x = add("Add", x, self._feed_forward(x, name, "feed_forward2"))
            x = self._normalize(x, f"{name}.norm_out")
        weight, bias = _read_affine(self._read, "encoder_projector")
        return self._graph.serialize({"frames": add("Gemm", x, weight, bias, transB=1)})

    def _compute_log_mel(self, waveform: str) -> str:
        """Return (1, 1, frames, MEL_BANDS), normalized by the clip's own mean and deviation in each band."""
        add, emphasis = self._add, np.array([[[-PREEMPHASIS, 1]]], np.float32)
        signal = add("Conv", add("Reshape", waveform, [1, 1, -1]), emphasis, pads=[1, 0])
        fourier = np.fft.rfft(np.diag(np.hanning(WINDOW)), FFT_SIZE).T
        basis = np.concatenate([fourier.real, fourier.imag])[:, None].astype(np.float32)
        spectrum = add("Conv", signal, basis, strides=[HOP], pads=[WINDOW // 2, WINDOW // 2 - HOP])
        mel = add("MatMul", np.tile(_compute_mel_filters(), 2), add("Mul", spectrum, spectrum))
        log_mel = add("Log", add("Add", mel, np.array(LOG_FLOOR, np.float32)))
        centered = add("Sub", log_mel, add("ReduceMean", log_mel, [2]))
        degrees_of_freedom = add("Cast", add("Sub", add("Shape", centered, start=2), [1]), to=TensorProto.FLOAT)
        deviation = add("Sqrt", add("Div", add("ReduceSumSquare", centered, [2]), degrees_of_freedom))
        normalized = add("Div", centered, add("Add", deviation, np.array(EPSILON, np.float32)))
        return add("Unsqueeze", add("Transpose", normalized, perm=[0, 2, 1]), [0])

    def _subsample(self, image: str) -> str:
        add = self._add

        def convolve(x: str, index: int, **attributes: object) -> str:
            return add("Conv", x, *_read_affine(self._read, f"encoder.subsampling.layers.{index}"), **attributes)

        halve = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
        x = add("Relu", convolve(image, 0, **halve))
        for index in (2, 5):
            x = add("Relu", convolve(convolve(x, index, group=256, **halve), index + 1))
        x = add("Flatten", add("Transpose", x, perm=[0, 2, 1, 3]), axis=2)
        return self._graph.add_linear(x, *_read_affine(self._read, "encoder.subsampling.linear"))

    def _compute_indices(self, x: str) -> tuple[str, str, str]:
        """Return the indices that all layers share, for a clip of T frames.

        They are its rows of the position table (2T - 1,), the cell of the flattened (T, 2T - 1) position scores for
        each query and key (T, T), and each frame's convolution window in the padded sequence (T, KERNEL).
        """
        add, zero, one = self._add, np.array(0), np.array(1)
        length = add("Squeeze", add("Shape", x, end=1))
        last, keys = add("Sub", length, one), add("Range", zero, length, one)
        queries, table_center = add("Unsqueeze", keys, [1]), np.array(MAX_FRAMES - 1)
        position_indices = add("Range", add("Sub", table_center, last), add("Add", table_center, length), one)
        shift_indices = add("Add", add("Mul", queries, add("Add", last, last)), add("Add", keys, last))
        return position_indices, shift_indices, add("Add", queries, np.arange(KERNEL))

    def _feed_forward(self, x: str, layer: str, name: str) -> str:
        x = self._normalize(x, f"{layer}.norm_{name}")
        x = self._silu(self._graph.add_linear(x, self._read(f"{layer}.{name}.linear1.weight")))
        return self._graph.add_linear(x, self._read(f"{layer}.{name}.linear2.weight") / 2)  # a half-step residual

    def _attend(self, x: str, layer: str, positions: NDArray, position_indices: str, shift_indices: str) -> str:
        """Self-attention with relative positions, whose projections are computed here once."""
        add, scale = self._add, np.float32(HEAD_WIDTH**-0.5)

        def read(name: str) -> NDArray[np.float32]:
            return self._read(f"{layer}.self_attn.{name}")

        weight = np.concatenate([read("q_proj.weight") * scale, read("k_proj.weight"), read("v_proj.weight")])
        projected = self._graph.add_linear(self._normalize(x, f"{layer}.norm_self_att"), weight)
        by_head = add("Transpose", add("Reshape", projected, [-1, 3 * HEADS, HEAD_WIDTH]), perm=[1, 0, 2])
        queries, keys, values = self._graph.add_split(by_head, 3, axis=0)
        table = (positions @ read("relative_k_proj.weight").T).reshape(-1, HEADS, HEAD_WIDTH).transpose(1, 0, 2)
        position_keys = add("Gather", table.astype(np.float16), position_indices, axis=1)

        def score(bias_name: str, keys: str) -> str:
            biased_queries = add("Add", queries, read(bias_name)[:, None] * scale)
            return add("MatMul", biased_queries, add("Transpose", keys, perm=[0, 2, 1]))

        position_scores = add("Flatten", score("bias_v", add("Cast", position_keys, to=TensorProto.FLOAT)))
        scores = add("Add", score("bias_u", keys), add("Gather", position_scores, shift_indices, axis=1))
        attended = add("Transpose", add("MatMul", add("Softmax", scores), values), perm=[1, 0, 2])
        return self._graph.add_linear(add("Flatten", attended), read("o_proj.weight"))

    def _convolve(self, x: str, layer: str, window_indices: str) -> str:
        """The convolution module, with its batch normalization folded into the depthwise kernel."""
        add = self._add

        def read(name: str) -> NDArray[np.float32]:
            return self._read(f"{layer}.conv.{name}")

        x = self._graph.add_linear(self._normalize(x, f"{layer}.norm_conv"), read("pointwise_conv1.weight"))
        values, gates = self._graph.add_split(x, 2, axis=1)
        padded = add("Pad", add("Mul", values, add("Sigmoid", gates)), [KERNEL // 2, 0, KERNEL // 2, 0])
        gain = read("norm.weight") / np.sqrt(read("norm.running_var") + np.float32(EPSILON))
        products = add("Mul", add("Gather", padded, window_indices), read("depthwise_conv.weight")[:, 0].T * gain)
        x = add(
            "Add", add("ReduceSum", products, [1], keepdims=0), read("norm.bias") - gain * read("norm.running_mean")
        )
        return self._graph.add_linear(self._silu(x), read("pointwise_conv2.weight"))

    def _normalize(self, x: str, name: str) -> str:
        return self._add("LayerNormalization", x, *_read_affine(self._read, name))

    def _silu(self, x: str) -> str:
        return self._add("Mul", x, self._add("Sigmoid", x))


def _read_affine(read: WeightReader, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    return read(f"{name}.weight"), read(f"{name}.bias")


def _compute_relative_positions() -> NDArray[np.float32]:
    """Return the sinusoids (2 * MAX_FRAMES - 1, WIDTH) of each offset, from the most positive down."""
    angles = np.outer(np.arange(MAX_FRAMES - 1, -MAX_FRAMES, -1), 10_000.0 ** (-np.arange(0, WIDTH, 2) / WIDTH))
    return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(-1, WIDTH).astype(np.float32)


def _compute_mel_filters() -> NDArray[np.float32]:
    """Return Slaney's filter bank (MEL_BANDS, frequencies), which is linear up to 1 kHz and logarithmic above."""
    knee_hertz, knee_mel, log_step = 1000, 15, math.log(6.4) / 27
    mels = np.linspace(0, knee_mel + math.log(SAMPLE_RATE / 2 / knee_hertz) / log_step, MEL_BANDS + 2)
    edges = knee_hertz * np.where(mels < knee_mel, mels / knee_mel, np.exp(log_step * (mels - knee_mel)))
    frequencies = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
    triangles = [np.interp(frequencies, edges[band : band + 3], [0, 1, 0]) for band in range(MEL_BANDS)]
    return np.asarray(triangles * (2 / (edges[2:] - edges[:-2]))[:, None], np.float32)
