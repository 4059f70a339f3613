"""The `whisper` front ends: the frozen encoder of whisper-tiny or whisper-base, run on the unpadded clip.

Whisper was trained on 30 s windows, and its attention depends on the silence that pads them. Omitting the padding
is 30 times faster on a 1 s clip, but degrades the features. So each layer also attends to a small fixed memory that
approximates the padding: the keys and values of the silence in one padded window, clustered, with each cluster
weighted by its size.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn import functional as F

from slu.models.logmel import MEL_BAND_COUNT, LogMel
from slu.models.transformer import AttentionMemory, TransformerLayer, add_positional_encoding
from slu.runtime.types import SAMPLE_RATE
from slu.storage.hub import HubFile, download_files


class WhisperSize(NamedTuple):
    weights: HubFile
    width: int
    head_count: int
    layer_count: int


TINY = WhisperSize(HubFile("openai/whisper-tiny", "model.safetensors"), width=384, head_count=6, layer_count=4)
BASE = WhisperSize(HubFile("openai/whisper-base", "model.safetensors"), width=512, head_count=8, layer_count=6)
WHISPER_SIZES = {"whisper": TINY, "whisper-base": BASE}
TOKENIZER = HubFile(TINY.weights.repository, "tokenizer.json")  # Both sizes use the same tokenizer.
MEMORY_SIZE = 32
FRAMES_PER_SECOND = 50
WINDOW_SECONDS = 30

# The submodules of `TransformerLayer`, and their names in the pretrained checkpoint.
PRETRAINED_LAYER_NAMES = {
    "attention_norm": "self_attn_layer_norm",
    "output": "self_attn.out_proj",
    "feed_forward.0": "final_layer_norm",
    "feed_forward.1": "fc1",
    "feed_forward.3": "fc2",
}


class WhisperEncoder(nn.Module):
    def __init__(self, size: WhisperSize) -> None:
        super().__init__()
        self.width = size.width
        # `export.quantize_graph` keeps this submodule in float32 by matching its name to `LOGMEL_ATTRIBUTE_NAME`.
        self.logmel = LogMel()
        self.conv1 = nn.Linear(3 * MEL_BAND_COUNT, size.width)
        self.conv2 = nn.Linear(3 * size.width, size.width)
        self.layers = build_transformer_layers(size)
        self.load_state_dict(self.state_dict() | _load_encoder_weights(size))
        self.requires_grad_(False)
        self.memories, self.silence = self._encode_padding()

    def embed_spectrogram(self, mel: Tensor) -> Tensor:
        """Return the first layer's input (1, frames / 2, width) for `mel` (1, frames, MEL_BAND_COUNT).

        The convolutions are written as matrix products, so that they can be quantized.
        """
        x = F.gelu(self.conv1(_unfold_frames(mel, stride=1)))
        return add_positional_encoding(F.gelu(self.conv2(_unfold_frames(x, stride=2))))

    def forward(self, waveform: Tensor) -> Tensor:
        """Return the last two layers' outputs for `waveform` (1, samples): (1, frames, 2 * width) at 25 frames/s."""
        x = self.embed_spectrogram(self.logmel(waveform))
        layer_outputs = []
        for layer, memory in zip(self.layers, self.memories, strict=True):
            x = layer(x, memory=memory)
            layer_outputs.append(x)
        normalized = [F.layer_norm(output, (self.width,)) for output in layer_outputs[-2:]]
        return average_frame_pairs(torch.cat(normalized, dim=2))

    def _encode_padding(self) -> tuple[list[AttentionMemory], Tensor]:
        """Return each layer's memory, and the normalized output (frames, width), for the silence in a padded window."""
        noise_burst = torch.randn(SAMPLE_RATE, generator=torch.Generator().manual_seed(0))
        window = F.pad(noise_burst * torch.hann_window(SAMPLE_RATE) ** 8, (0, (WINDOW_SECONDS - 1) * SAMPLE_RATE))
        silent_frames = slice(2 * FRAMES_PER_SECOND, None)
        x = self.embed_spectrogram(self.logmel(window[None]))
        memories = []
        for layer in self.layers:
            assert isinstance(layer, TransformerLayer)
            _, keys, values = layer.project_qkv(x)
            memories.append(_build_memory(keys[0, :, silent_frames], values[0, :, silent_frames]))
            x = layer(x)
        return memories, F.layer_norm(x[0, silent_frames], (self.width,))


def build_transformer_layers(size: WhisperSize) -> nn.ModuleList:
    return nn.ModuleList(TransformerLayer(size.width, size.head_count, 4 * size.width) for _ in range(size.layer_count))


def get_last_layer_channels(size: WhisperSize) -> slice:
    """Return the channels of the features that hold the output of the encoder's last layer."""
    return slice(size.width, 2 * size.width)


def _unfold_frames(x: Tensor, stride: int) -> Tensor:
    """Concatenate each frame of `x` (1, frames, channels) with its neighbors: (1, frames / stride, 3 * channels)."""
    x = F.pad(x, (0, 0, 1, 1))
    return torch.cat([x[:, :-2:stride], x[:, 1:-1:stride], x[:, 2::stride]], dim=2)


def average_frame_pairs(x: Tensor) -> Tensor:
    """Halve the frame rate of `x` (batch, frames, channels), dropping an unpaired last frame."""
    return (x[:, :-1:2] + x[:, 1::2]) / 2


def _build_memory(keys: Tensor, values: Tensor) -> AttentionMemory:
    """Compress `keys` and `values` (heads, frames, head_size) to `MEMORY_SIZE` entries per head, by k-means.

    n similar keys receive as much attention as one key whose score is raised by log(n), which is the bias.
    """
    mean_keys, mean_values, biases = [], [], []
    for head_keys, head_values in zip(keys, values, strict=True):
        # SciPy's k-means, because scikit-learn's OpenMP runtime conflicts with torch's on macOS.
        _, labels = kmeans2(head_keys.double().numpy(), MEMORY_SIZE, iter=30, minit="++", rng=0)
        membership = F.one_hot(torch.from_numpy(labels).long(), MEMORY_SIZE).float().T
        cluster_sizes = membership.sum(1, keepdim=True).clamp(min=1e-9)
        mean_keys.append(membership @ head_keys / cluster_sizes)
        mean_values.append(membership @ head_values / cluster_sizes)
        biases.append(cluster_sizes[:, 0].log())
    return AttentionMemory(torch.stack(mean_keys), torch.stack(mean_values), torch.stack(biases))


def _load_encoder_weights(size: WhisperSize) -> dict[str, Tensor]:
    """Return the pretrained encoder's weights under the names of `WhisperEncoder`."""
    pretrained = load_pretrained_weights(size, "encoder")
    state = {name: pretrained[name] for name in ("conv1.bias", "conv2.bias")}
    state |= {name: pretrained[name].transpose(1, 2).flatten(1) for name in ("conv1.weight", "conv2.weight")}
    return state | convert_layer_weights(size, pretrained)


def load_pretrained_weights(size: WhisperSize, component: str) -> dict[str, Tensor]:
    """Return the weights of `component`, "encoder" or "decoder", under their names in the pretrained checkpoint."""
    checkpoint = load_file(download_files([size.weights])[0])
    return select_by_prefix(checkpoint, f"model.{component}.")


def select_by_prefix(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the `weights` whose names start with `prefix`, with that prefix removed."""
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def convert_layer_weights(size: WhisperSize, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the self-attention and feed-forward weights in `pretrained` under the names of `TransformerLayer`."""
    state: dict[str, Tensor] = {}
    for index in range(size.layer_count):
        layer = f"layers.{index}"
        pretrained[f"{layer}.self_attn.k_proj.bias"] = torch.zeros(size.width)  # Whisper's keys have no bias.
        for parameter in ("weight", "bias"):
            for name, pretrained_name in PRETRAINED_LAYER_NAMES.items():
                state[f"{layer}.{name}.{parameter}"] = pretrained[f"{layer}.{pretrained_name}.{parameter}"]
            projections = [pretrained[f"{layer}.self_attn.{letter}_proj.{parameter}"] for letter in "qkv"]
            state[f"{layer}.query_key_value.{parameter}"] = torch.cat(projections)
    return state
