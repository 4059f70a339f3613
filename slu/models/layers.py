"""Layers that the FiLM CNN and the selective transformer share.

Sequences are (batch, frames, channels), with a mask (batch, frames, 1) that is 0 on padding.
Padding never affects a result.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slu.models.logmel import MEL_BAND_COUNT
from slu.models.transformer import MASK_PENALTY
from slu.models.whisper import WHISPER_SIZES
from slu.settings import Features

WIDTH = 128  # channels in the trunk

Modulation = tuple[Tensor, Tensor]  # FiLM's scale and shift, each (batch, 1, WIDTH)


class HeadSpec(NamedTuple):
    """The number of output classes, and whether they are predicted per frame (phonemes) or per clip (intents)."""

    size: int
    per_frame: bool


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Return the mean (batch, channels) of `x` over its unpadded frames."""
    return (x * mask).sum(1) / mask.sum(1)


def masked_max(x: Tensor, mask: Tensor) -> Tensor:
    """Return the maximum (batch, channels) of `x` over its unpadded frames."""
    return (x + (mask - 1) * MASK_PENALTY).amax(1)


class AttentiveMean(nn.Module):
    """A mean over time with learned frame weights, so that long pauses around a command do not dilute it."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Linear(WIDTH, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        frame_weights = (self.score(x) + (mask - 1) * MASK_PENALTY).softmax(1)
        return (x * frame_weights).sum(1)


class SeededDropout(nn.Module):
    """Dropout with its own random generator, so that networks on different threads can drop the same units."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability
        self.seed = int(torch.randint(2**31, ()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        self.seed += 1
        uniform = torch.rand(x.shape, generator=torch.Generator(x.device).manual_seed(self.seed), device=x.device)
        return x * (uniform >= self.probability) / (1 - self.probability)


class TimeConvolution(nn.Module):
    """A depthwise convolution over time."""

    def __init__(self, kernel_size: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(WIDTH, WIDTH, (1, kernel_size), (1, stride), (0, kernel_size // 2), groups=WIDTH)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # Viewed as a channels-last image, the sequence needs no copy and runs on the fast kernels.
        with torch.autocast("cpu", enabled=False):  # Those kernels are twice as fast in float32.
            image = (x * mask)[:, None].permute(0, 3, 1, 2)
            return self.conv(image).permute(0, 2, 3, 1).flatten(1, 2)


class ResidualBlock(nn.Module):
    """A depthwise-separable residual block. An optional FiLM modulation is applied right after its normalization."""

    def __init__(self, kernel_size: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.over_time = TimeConvolution(kernel_size, stride)
        self.norm = nn.LayerNorm(WIDTH)
        self.over_channels = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH))

    def convolve_and_normalize(self, x: Tensor, mask: Tensor) -> Tensor:
        """Return the activations that the modulation applies to."""
        return self.norm(self.over_time(x, mask))

    def forward(self, x: Tensor, mask: Tensor, modulation: Modulation | None = None) -> tuple[Tensor, Tensor]:
        """Return the output and its mask, both subsampled by `stride`."""
        hidden = self.convolve_and_normalize(x, mask)
        if modulation is not None:
            scale, shift = modulation
            hidden = scale * hidden + shift
        if self.stride > 1:
            x, mask = x[:, :: self.stride], mask[:, :: self.stride]
        return x + self.over_channels(hidden), mask


class WhisperStem(nn.Module):
    """Maps Whisper features to `WIDTH` channels at 25 / `stride` frames per second."""

    centre: Tensor
    gain: Tensor

    def __init__(self, channel_count: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.register_buffer("centre", torch.zeros(channel_count))
        self.register_buffer("gain", torch.ones(channel_count))
        self.project = nn.Linear(channel_count, WIDTH)
        self.over_time = TimeConvolution(3, stride)
        self.norm = nn.LayerNorm(WIDTH)

    def fit_standardization(self, frames: Tensor) -> None:
        """Set `centre` and `gain` so that all channels of `frames` (frames, channels) have mean 0 and equal variance.

        A few channels are much larger than the others, which slows learning.
        """
        std, self.centre = torch.std_mean(frames, 0)
        self.gain = std.median() / std

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = F.gelu(self.project((features - self.centre) * self.gain))
        return self.norm(self.over_time(x, mask)), mask[:, :: self.stride]


class SpectrumStem(nn.Module):
    """Maps log-mel features to `WIDTH` channels at 25 / `stride` frames per second.

    The first two convolutions are two-dimensional, for robustness to pitch.
    """

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, 16, 5, stride=2, padding=2)
        self.second = nn.Conv2d(16, 32, 3, stride=2, padding=1)
        self.project = nn.Sequential(nn.Linear(32 * MEL_BAND_COUNT // 4, WIDTH), nn.LayerNorm(WIDTH))
        self.blocks = nn.ModuleList([ResidualBlock(5), ResidualBlock(5, stride)])

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        normalized = 2 * (features - 0.5 * masked_mean(features, mask)[:, None]) * mask
        image = normalized[:, :, :, None].permute(0, 3, 1, 2)
        image = F.relu(self.first(image)) * mask[:, None, ::2].to(image.dtype)
        x = self.project(F.relu(self.second(image)).permute(0, 2, 3, 1).flatten(2))
        mask = mask[:, ::4]
        for block in self.blocks:
            x, mask = block(x, mask)
        return x, mask


def build_stem(features: Features, head: HeadSpec) -> nn.Module:
    """Return the stem for `features`. Phonemes need 25 frames per second; half that rate is enough for pooling."""
    stride = 1 if head.per_frame else 2
    if features == "logmel":
        return SpectrumStem(stride)
    return WhisperStem(2 * WHISPER_SIZES[features].width, stride)
