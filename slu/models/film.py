"""The FiLM CNN (Perez et al., 2018): an embedding of the noise scales and shifts the activations of each block."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slu.models.layers import (
    WIDTH,
    AttentiveMean,
    HeadSpec,
    Modulation,
    ResidualBlock,
    SeededDropout,
    build_stem,
    masked_max,
    masked_mean,
)
from slu.settings import Features

VARIANTS = ("baseline", "film", "film_snr")

EMBEDDING_SIZE = 64
BLOCK_COUNT = 3
SNR_CENTER_DB, SNR_SCALE_DB = 10.0, 10.0  # The SNR head predicts (snr - center) / scale.


class FilmNetwork(nn.Module):
    """Given the same seed, all `VARIANTS` start with identical weights in the layers that they have in common."""

    def __init__(self, variant: str, features: Features, head: HeadSpec, environment_count: int) -> None:
        super().__init__()
        estimates_snr = variant == "film_snr"
        self.stem = build_stem(features, head)
        self.blocks = nn.ModuleList(ResidualBlock(kernel_size=5) for _ in range(BLOCK_COUNT))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Sequential(SeededDropout(0.1), nn.Linear(WIDTH if head.per_frame else 2 * WIDTH, head.size))
        self.pool = None if head.per_frame else AttentiveMean()
        self.embed = nn.Sequential(nn.Linear(2 * WIDTH, EMBEDDING_SIZE), nn.LayerNorm(EMBEDDING_SIZE), nn.ReLU())
        self.environment_head = nn.Linear(EMBEDDING_SIZE, environment_count)
        self.snr_head = nn.Linear(EMBEDDING_SIZE + WIDTH, 1) if estimates_snr else None
        self.generator = None
        if variant != "baseline":
            self.generator = nn.Linear(EMBEDDING_SIZE + estimates_snr, 2 * WIDTH * BLOCK_COUNT)
            nn.init.zeros_(self.generator.weight)  # The modulation starts as the identity.
            nn.init.zeros_(self.generator.bias)
        self.served_outputs = ["logits", "environment", *(["snr_db"] if estimates_snr else [])]

    def forward(self, features: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Return `logits`, the count of unpadded `frames` (batch,) and `environment` logits (batch, environments).

        The variant `film_snr` adds `snr_db` (batch,). In evaluation mode both FiLM variants add, for plots, the first
        block's `scale` and `shift` (batch, 1, WIDTH) and the activations `before` them (batch, frames, WIDTH).
        """
        x, mask = self.stem(features, mask)
        conditioning = self.embed(torch.cat([masked_mean(x, mask), masked_max(x, mask)], dim=1))
        outputs = {"environment": self.environment_head(conditioning)}
        if self.snr_head:
            normalized_snr = self.snr_head(torch.cat([conditioning, masked_mean(x, mask).detach()], dim=1))
            outputs["snr_db"] = SNR_CENTER_DB + SNR_SCALE_DB * normalized_snr[:, 0]
            conditioning = torch.cat([conditioning, normalized_snr], dim=1)

        modulations: list[Modulation | None] = [None] * BLOCK_COUNT
        if self.generator:
            chunks = self.generator(conditioning)[:, None].split(WIDTH, dim=2)
            scale_offsets, shifts = chunks[::2], chunks[1::2]
            modulations = [(1 + offset, shift) for offset, shift in zip(scale_offsets, shifts, strict=True)]
            if not self.training:
                first_block = self.blocks[0]
                assert isinstance(first_block, ResidualBlock)
                outputs |= {
                    "scale": 1 + scale_offsets[0],
                    "shift": shifts[0],
                    "before": first_block.convolve_and_normalize(x, mask),
                }

        for block, modulation in zip(self.blocks, modulations, strict=True):
            x, mask = block(x, mask, modulation)
        x = self.norm(x)
        if self.pool:
            x = torch.cat([self.pool(x, mask), masked_max(x, mask)], dim=1)
        return outputs | {"logits": self.head(x), "frames": mask.sum((1, 2))}


def compute_film_loss(
    outputs: dict[str, Tensor], task_loss: Tensor, environment: Tensor, snr: Tensor, weights: tuple[float, float]
) -> Tensor:
    """Return the mean of `task_loss` plus the environment cross-entropy and the SNR error, scaled by `weights`.

    `task_loss`, `environment` and `snr` (dB) are (batch,). An environment of -1 or an SNR of NaN is unknown, and
    contributes no loss.
    """
    environment_weight, snr_weight = weights
    labeled_count = (environment >= 0).sum().clamp(min=1)
    environment_loss = (
        F.cross_entropy(outputs["environment"], environment, ignore_index=-1, reduction="sum") / labeled_count
    )
    loss = task_loss.mean() + environment_weight * environment_loss
    if "snr_db" in outputs:
        snr_error = (outputs["snr_db"] - snr.nan_to_num()) * snr.isfinite() / SNR_SCALE_DB
        loss = loss + snr_weight * F.smooth_l1_loss(snr_error, torch.zeros_like(snr_error), beta=0.2)
    return loss
