"""The selective transformer (SelectiveNet; Geifman and El-Yaniv, 2019).

In the paper's notation, f is the prediction head, g the selection head and h the auxiliary head.
"""

import torch
from torch import Tensor, nn

from slu.models.layers import WIDTH, AttentiveMean, HeadSpec, build_stem, masked_mean
from slu.models.transformer import TransformerLayer, add_positional_encoding
from slu.runtime.recognizers.classifier import REJECT_CLASS_COUNT
from slu.settings import Features

LAYER_COUNT = 4
ATTENTION_HEAD_COUNT = 4
FEED_FORWARD_SIZE = 256
DROPOUT = 0.1
MARGIN_COUNT = 4


class SelectionHead(nn.Module):
    """The head g. Its inputs are the pooled features and `MARGIN_COUNT` measures of the prediction's certainty."""

    def __init__(self) -> None:
        super().__init__()
        self.summary = nn.Linear(WIDTH, 8)
        self.hidden = nn.Sequential(nn.Linear(8 + MARGIN_COUNT, 32), nn.ReLU(), nn.Linear(32, 1))
        self.direct = nn.Linear(MARGIN_COUNT, 1)

    def forward(self, pooled: Tensor, margins: Tensor) -> Tensor:
        """Return the logit of g, (batch,), from `pooled` (batch, WIDTH) and `margins` (batch, MARGIN_COUNT)."""
        margins = margins / 4
        return (self.direct(margins) + self.hidden(torch.cat([self.summary(pooled), margins], dim=1)))[:, 0]


def compute_class_margins(logits: Tensor) -> Tensor:
    """Return the margins (batch, MARGIN_COUNT) of `logits` (batch, classes).

    They are the best intent's log-probability, the gap between the top two classes, the best intent's lead over the
    best reject class, and the best intent's logit.
    """
    logits = logits.detach().float()
    log_normalizer = logits.logsumexp(1, keepdim=True)
    best_intent = logits[:, :-REJECT_CLASS_COUNT].amax(1, keepdim=True)
    top_two = logits.topk(2, dim=1).values
    best_reject = logits[:, -REJECT_CLASS_COUNT:].amax(1, keepdim=True)
    margins = [best_intent - log_normalizer, top_two[:, :1] - top_two[:, 1:], best_intent - best_reject, best_intent]
    return torch.cat(margins, dim=1)


class SelectiveNetwork(nn.Module):
    """With a per-frame head the margins come from the CTC search, so the selection head is exported separately."""

    def __init__(self, features: Features, head: HeadSpec) -> None:
        super().__init__()
        self.per_frame = head.per_frame
        self.stem = build_stem(features, head)
        self.layers = nn.ModuleList(
            TransformerLayer(WIDTH, ATTENTION_HEAD_COUNT, FEED_FORWARD_SIZE, DROPOUT) for _ in range(LAYER_COUNT)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.prediction_head = nn.Linear(WIDTH, head.size)
        self.selection_head = SelectionHead()
        self.auxiliary_head = nn.Linear(WIDTH, head.size)
        self.pool = masked_mean if head.per_frame else AttentiveMean()
        self.served_outputs = ["logits", "pooled" if head.per_frame else "selection"]

    def forward(self, features: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Return f as `logits`, h as `auxiliary` and the logit of g as `selection` (batch,).

        The other outputs are the count of unpadded `frames` (batch,) and the `pooled` features (batch, WIDTH).
        """
        x, mask = self.stem(features, mask)
        x = add_positional_encoding(2 * x)
        for layer in self.layers:
            x = layer(x, mask)
        x = self.norm(x)
        pooled = self.pool(x, mask)
        head_input = x if self.per_frame else pooled
        logits = self.prediction_head(head_input)
        auxiliary_logits = self.auxiliary_head(head_input)
        margins = torch.zeros_like(pooled[:, :MARGIN_COUNT]) if self.per_frame else compute_class_margins(logits)
        return {
            "logits": logits,
            "auxiliary": auxiliary_logits,
            "selection": self.selection_head(pooled, margins),
            "frames": mask.sum((1, 2)),
            "pooled": pooled,
        }


def compute_selective_loss(
    selection: Tensor,
    prediction_loss: Tensor,
    auxiliary_loss: Tensor,
    target_coverage: float,
    coverage_penalty: float,
    alpha: float,
) -> Tensor:
    """Return alpha * (mean(g * CE(f)) / phi + lambda * max(0, c - phi)^2) + (1 - alpha) * CE(h), with phi = mean(g).

    `selection` is g, in (0, 1), `prediction_loss` is CE(f) and `auxiliary_loss` is CE(h); all three are (batch,).
    `target_coverage` is c, and `coverage_penalty` is lambda.
    """
    coverage = selection.mean().clamp(min=1e-6)
    selective_risk = (selection * prediction_loss).mean() / coverage
    selective_loss = selective_risk + coverage_penalty * (target_coverage - coverage).clamp(min=0) ** 2
    return alpha * selective_loss + (1 - alpha) * auxiliary_loss.mean()
