"""Whisper's decoder, teacher-forced on a prefix tree of tokens, with a subset of its vocabulary.

It reads the encoder's last layer from the features, in which pairs of frames are averaged. Like the encoder, it expects
30 s of audio, so every 20th frame of a window of silence approximates the padding, with the weight of 10 pairs.
"""

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slu.grammar.loading import Grammar
from slu.models.export import TRACE_FRAME_COUNT, export_module, quantize_graph
from slu.models.transformer import MASK_PENALTY, TransformerLayer, compute_attention
from slu.models.vocabulary import Vocabulary, build_vocabulary
from slu.models.whisper import (
    WhisperEncoder,
    WhisperSize,
    build_transformer_layers,
    convert_layer_weights,
    get_last_layer_channels,
    load_pretrained_weights,
    select_by_prefix,
)
from slu.runtime.decoding.rescoring import FIRST_WORD_TOKEN, RescorerVocabulary
from slu.storage.cache import CacheSection, get_or_build

SILENCE_STEP = 20
HEAD_SIZE = 64
TRACE_TOKEN_COUNT = 7  # of the example input; the exported graph accepts any length
GRAPH_FILE = "graph.onnx"


def _split_heads(x: Tensor) -> Tensor:
    """Reshape `x` from (1, length, heads * HEAD_SIZE) to (1, heads, length, HEAD_SIZE)."""
    return x.reshape(1, -1, int(x.shape[2]) // HEAD_SIZE, HEAD_SIZE).transpose(1, 2)


def _apply_feed_forward(feed_forward: nn.Sequential, x: Tensor) -> Tensor:
    """Return `feed_forward(x)`, with each token's hidden activations scaled separately around the last product.

    A few tokens have far larger activations than the others. Without the scaling, int8 would triple the error.
    """
    hidden = feed_forward[:-1](x)
    output_layer = feed_forward[-1]
    assert isinstance(output_layer, nn.Linear)
    scale = hidden.amax(2, keepdim=True).clamp(min=0.2)
    return F.linear(hidden / scale, output_layer.weight) * scale + output_layer.bias


class CrossAttention(nn.Module):
    """One layer's cross-attention. The scale and shift of the encoder's final norm are folded into `key_value`."""

    def __init__(self, weights: dict[str, Tensor], encoder_weights: dict[str, Tensor], silence: Tensor) -> None:
        super().__init__()
        width = silence.shape[1]
        self.head_count = width // HEAD_SIZE
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        key_value_weight = torch.cat([weights[".k_proj.weight"], weights[".v_proj.weight"]])
        key_value_bias = F.pad(weights[".v_proj.bias"], (width, 0))
        state = {
            "key_value.weight": key_value_weight * encoder_weights["layer_norm.weight"],
            "key_value.bias": key_value_bias + key_value_weight @ encoder_weights["layer_norm.bias"],
        }
        for name, pretrained_name in {"norm": "_layer_norm", "query": ".q_proj", "output": ".out_proj"}.items():
            for parameter in ("weight", "bias"):
                state[f"{name}.{parameter}"] = weights[f"{pretrained_name}.{parameter}"]
        self.load_state_dict(state)
        self.silence_keys_values = _split_heads(self.key_value(silence[None])).detach()

    def forward(self, x: Tensor, encoder_output: Tensor, bias: Tensor) -> Tensor:
        keys_values = torch.cat([self.silence_keys_values, _split_heads(self.key_value(encoder_output))], 2)
        keys, values = keys_values.split(self.head_count, 1)
        queries = _split_heads(self.query(self.norm(x)))
        return self.output(compute_attention(queries, keys, values, bias))


class Decoder(nn.Module):
    def __init__(self, size: WhisperSize, vocabulary: Vocabulary) -> None:
        super().__init__()
        weights = load_pretrained_weights(size, "decoder")
        encoder_weights = load_pretrained_weights(size, "encoder")
        silence = WhisperEncoder(size).silence[::SILENCE_STEP]
        self.grammar_token_count = vocabulary.grammar_token_count
        self.encoder_channels = get_last_layer_channels(size)

        self.layers = build_transformer_layers(size)
        self.norm = nn.LayerNorm(size.width)
        self.head = nn.Linear(size.width, len(vocabulary.ids), bias=False)
        embeddings = weights["embed_tokens.weight"][vocabulary.ids]
        norm_state = {f"norm.{parameter}": weights[f"layer_norm.{parameter}"] for parameter in ("weight", "bias")}
        self.load_state_dict(convert_layer_weights(size, weights) | norm_state | {"head.weight": embeddings})

        self.token_embeddings = embeddings[: self.grammar_token_count].half()
        self.position_embeddings = weights["embed_positions.weight"].half()
        self.silence_bias = torch.full((len(silence),), math.log(SILENCE_STEP / 2))
        self.non_word_bias = torch.zeros(len(vocabulary.ids))
        self.non_word_bias[[*range(FIRST_WORD_TOKEN), *vocabulary.filler_indices]] = -MASK_PENALTY
        self.listeners = nn.ModuleList(  # each layer's cross-attention
            CrossAttention(select_by_prefix(weights, f"layers.{index}.encoder_attn"), encoder_weights, silence)
            for index in range(size.layer_count)
        )
        self.requires_grad_(False)

    def forward(self, features: Tensor, tokens: Tensor, ancestors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Score the successor of each of `tokens` (1, n).

        `ancestors` (1, n, n) is 1 where the column's token is the row's token or precedes it in its sentence.
        Return the logits of the grammar's tokens (1, n, grammar_token_count), and the log-sum-exp (1, n) and the
        maximum (1, n) of the logits of all word tokens.
        """
        encoder_output = features[:, :, self.encoder_channels]
        positions = ancestors.sum(2).long() - 1
        x = (
            F.embedding(tokens, self.token_embeddings).float()
            + F.embedding(positions, self.position_embeddings).float()
        )
        self_attention_bias = (ancestors[:, None] - 1) * MASK_PENALTY
        cross_attention_bias = F.pad(self.silence_bias, (0, encoder_output.shape[1]))
        for layer, cross_attention in zip(self.layers, self.listeners, strict=True):
            assert isinstance(layer, TransformerLayer)
            queries, keys, values = layer.project_qkv(x)
            x = x + layer.output(compute_attention(queries, keys, values, self_attention_bias))
            x = x + cross_attention(x, encoder_output, cross_attention_bias)
            x = x + _apply_feed_forward(layer.feed_forward, x)
        logits = self.head(self.norm(x))
        word_logits = logits + self.non_word_bias
        max_logit = word_logits.amax(2)
        grammar_logits = logits[:, :, : self.grammar_token_count]
        # ONNX Runtime's softmax is much faster than its log-sum-exp.
        log_normalizer = max_logit - word_logits.softmax(2).amax(2).log()
        return grammar_logits, log_normalizer, max_logit


def build_rescorer(
    grammar: Grammar, size: WhisperSize, precision: str, cache_directory: Path
) -> tuple[bytes, RescorerVocabulary] | None:
    """Return the decoder's ONNX model and vocabulary for `grammar`, or None if Whisper lacks its language."""
    if (vocabulary := build_vocabulary(grammar)) is None:
        return None
    entry = CacheSection.DECODERS.get_entry_path(
        cache_directory, size, precision, vocabulary.ids, vocabulary.grammar_token_count, vocabulary.filler_indices
    )
    get_or_build(entry, partial(_write_graph, size, vocabulary, precision))
    return (entry / GRAPH_FILE).read_bytes(), vocabulary.rescorer_vocabulary


def _write_graph(size: WhisperSize, vocabulary: Vocabulary, precision: str, output_directory: Path) -> None:
    example_inputs = {
        "features": torch.zeros(1, TRACE_FRAME_COUNT, 2 * size.width),
        "tokens": torch.arange(TRACE_TOKEN_COUNT)[None],
        "ancestors": torch.ones(1, TRACE_TOKEN_COUNT, TRACE_TOKEN_COUNT).tril(),
    }
    model_bytes = export_module(Decoder(size, vocabulary), example_inputs, ["logits", "total", "favourite"])
    if precision == "int8":
        model_bytes = quantize_graph(model_bytes)
    (output_directory / GRAPH_FILE).write_bytes(model_bytes)
