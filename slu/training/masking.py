"""Feature augmentation, with new random masks for every batch."""

from dataclasses import replace

import torch
from torch import Tensor

from slu.models.layers import masked_mean
from slu.models.logmel import MEL_BAND_COUNT
from slu.training.batches import Batch
from slu.training.recipe import Recipe


def mask_features(batch: Batch, recipe: Recipe, generator: torch.Generator) -> Batch:
    """Apply channel dropout to Whisper features, or frequency and time masks (SpecAugment) to log-mel features."""
    clip_count, frame_count, channel_count = batch.features.shape
    if channel_count > MEL_BAND_COUNT:
        keep_mask = torch.rand(clip_count, 1, channel_count, generator=generator) >= recipe.channel_dropout
        return replace(batch, features=batch.features * (keep_mask / (1 - recipe.channel_dropout)))

    def sample_span_mask(size: int, max_span: int) -> Tensor:
        """Return a mask (clips, size) that is true on one random span of up to `max_span` elements in each row."""
        offsets = torch.arange(size) - torch.randint(size, (clip_count, 1), generator=generator)
        span_lengths = torch.randint(max_span + 1, (clip_count, 1), generator=generator)
        return (offsets >= 0) & (offsets < span_lengths)

    band_mask = sample_span_mask(MEL_BAND_COUNT, recipe.max_masked_bands)
    band_mask |= sample_span_mask(MEL_BAND_COUNT, recipe.max_masked_bands // 2)
    time_mask = sample_span_mask(frame_count, recipe.max_masked_frames)
    is_masked = band_mask[:, None, :] | time_mask[:, :, None]
    band_means = masked_mean(batch.features, batch.mask)[:, None]
    return replace(batch, features=torch.where(is_masked, band_means, batch.features))
