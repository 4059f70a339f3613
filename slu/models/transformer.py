"""The transformer layer of Whisper's encoder and decoder, and of the selective model."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MASK_PENALTY = 1e4  # subtracted from a score to exclude it from a softmax or a maximum
MAX_TIMESCALE = 10_000


class AttentionMemory(NamedTuple):
    """Fixed entries that attention reads in addition to the input sequence."""

    keys: Tensor  # (heads, entries, head_size)
    values: Tensor  # (heads, entries, head_size)
    bias: Tensor  # (heads, entries)


def add_positional_encoding(x: Tensor) -> Tensor:
    """Return `x` (batch, frames, width) plus the sinusoidal positional encoding."""
    half_width = int(x.shape[2]) // 2
    frequencies = torch.exp(-math.log(MAX_TIMESCALE) / (half_width - 1) * torch.arange(half_width, device=x.device))
    angles = torch.arange(x.shape[1], device=x.device, dtype=torch.float32)[:, None] * frequencies
    return x + torch.cat([angles.sin(), angles.cos()], dim=1)


class TransformerLayer(nn.Module):
    """A pre-norm layer: self-attention, then a feed-forward network."""

    def __init__(self, width: int, head_count: int, hidden_size: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.head_count = head_count
        self.head_size = width // head_count
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden_size), nn.GELU(), nn.Linear(hidden_size, width)
        )
        self.dropout = nn.Dropout(dropout)

    def project_qkv(self, x: Tensor) -> tuple[Tensor, ...]:
        """Project `x` (batch, frames, width) to queries, keys and values, each (batch, heads, frames, head_size)."""
        qkv = self.query_key_value(self.attention_norm(x))
        qkv = qkv.reshape(x.shape[0], -1, 3 * self.head_count, self.head_size).transpose(1, 2)
        return qkv.split(self.head_count, dim=1)

    def forward(self, x: Tensor, mask: Tensor | None = None, memory: AttentionMemory | None = None) -> Tensor:
        """Transform `x` (batch, frames, width).

        `mask` (batch, frames, 1) is 0 on padding. `memory` requires a batch size of one.
        """
        queries, keys, values = self.project_qkv(x)
        bias = None if mask is None else (mask.transpose(1, 2)[:, None] - 1) * MASK_PENALTY
        if memory is not None:
            bias = F.pad(memory.bias, (0, x.shape[1]))[None, :, None]
            keys = torch.cat([memory.keys[None], keys], 2)
            values = torch.cat([memory.values[None], values], 2)
        x = x + self.dropout(self.output(compute_attention(queries, keys, values, bias)))
        return x + self.dropout(self.feed_forward(x))


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """Return scaled dot-product attention with the heads concatenated: (batch, queries, heads * head_size).

    `queries`, `keys` and `values` are (batch, heads, length, head_size). `bias` is added to the scores.
    """
    head_count, head_size = int(queries.shape[1]), int(queries.shape[3])
    scores = (queries * head_size**-0.5) @ keys.transpose(2, 3)
    if bias is not None:
        scores = scores + bias
    context = scores.softmax(-1) @ values
    return context.transpose(1, 2).reshape(queries.shape[0], -1, head_count * head_size)
