"""The features of each epoch, in batches of similar length."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from slu.models.front_end import FrontEnd
from slu.runtime.hashing import create_rng
from slu.runtime.parallel import parallel_map
from slu.storage.cache import CachedArray, CacheSection, ShardedArrayCache, write_arrays
from slu.training.augmenter import UNKNOWN_ENVIRONMENT, Augmenter, NoiseCondition
from slu.training.examples import ExampleSpec, TrainingSet
from slu.training.objectives import Objective, Target

BATCHES_PER_CHUNK = 24  # The examples of a chunk are sorted by length together.
FRAME_MULTIPLE = 8
EXAMPLES_PER_SHARD = 1000
EPOCH_BITS = 20  # A pass index holds the epoch in these low bits, and the seed above them.


class Example(NamedTuple):
    features: NDArray[np.float16] | CachedArray  # (frames, channels)
    target: Target
    environment: int = UNKNOWN_ENVIRONMENT
    snr: float = 0.0

    @property
    def frame_count(self) -> int:
        return self.features.shape[0]


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (clips, frames, channels)
    mask: Tensor  # (clips, frames, 1), 0 on padding
    targets: Tensor  # (clips, max_target_length)
    environment: Tensor  # (clips,)
    snr: Tensor  # (clips,), in dB

    def to(self, device: torch.device) -> Batch:
        return Batch(*(tensor.to(device) for tensor in vars(self).values()))


def collate_examples(examples: Sequence[Example]) -> Batch:
    """Pad `examples` to a multiple of `FRAME_MULTIPLE` frames, since each new shape costs a kernel compilation."""
    frame_counts = torch.tensor([example.frame_count for example in examples])
    padded_frame_count = math.ceil(int(frame_counts.max()) / FRAME_MULTIPLE) * FRAME_MULTIPLE
    channel_count = examples[0].features.shape[1]
    padded = np.zeros((len(examples), padded_frame_count, channel_count), np.float16)
    for row, example in zip(padded, examples, strict=True):
        features = example.features
        row[: example.frame_count] = features() if isinstance(features, CachedArray) else features
    return Batch(
        features=torch.from_numpy(padded).float(),
        mask=(torch.arange(padded_frame_count) < frame_counts[:, None])[:, :, None].float(),
        targets=pad_sequence([torch.tensor(example.target or (0,)) for example in examples], batch_first=True),
        environment=torch.tensor([example.environment for example in examples]),
        snr=torch.tensor([example.snr for example in examples]).float(),
    )


def bucket_by_length(examples: Sequence[Example], batch_size: int) -> list[Sequence[Example]]:
    sorted_examples = sorted(examples, key=lambda example: example.frame_count)
    return [sorted_examples[start : start + batch_size] for start in range(0, len(sorted_examples), batch_size)]


class BatchLoader:
    """Log-mel features are cheap, so every epoch is augmented anew. Whisper features come from a few cached copies."""

    def __init__(
        self, training_set: TrainingSet, augmenter: Augmenter, objective: Objective, front_end: FrontEnd
    ) -> None:
        self.training_set = training_set
        self.augmenter = augmenter
        self.objective = objective
        self.front_end = front_end
        self._targets_by_digest = {clip.digest: objective.get_target(clip) for clip in training_set.clips}
        self._cached_copies: list[list[Example]] = []

    def cache_features(self, cache_directory: Path, copy_count: int) -> None:
        """Cache the features of `copy_count` augmented copies of the training set, which the epochs then cycle over.

        An example's cache key includes neither its label nor the `seed` setting, so other runs can reuse it.
        """
        prefix = CacheSection.FEATURES.get_entry_path(cache_directory, self.augmenter.fingerprint, self.front_end.model)
        cache = ShardedArrayCache(prefix)
        specs_by_copy = [self.training_set.sample_examples(pass_index) for pass_index in range(copy_count)]
        specs_by_key = {spec.key: spec for specs in specs_by_copy for spec in specs}
        items = cache.find_items(specs_by_key)
        missing_keys = [key for key in specs_by_key if key not in items]
        description = f"Encoding for {self.front_end.name}"
        with tqdm(total=len(missing_keys), desc=description, unit="clip", disable=not missing_keys) as progress:

            def compute_shard(keys: Sequence[str]) -> Iterator[tuple[NDArray[np.float16], NoiseCondition]]:
                for item in parallel_map(self._compute_features, (specs_by_key[key] for key in keys)):
                    progress.update()
                    yield item

            for start in range(0, len(missing_keys), EXAMPLES_PER_SHARD):
                keys = missing_keys[start : start + EXAMPLES_PER_SHARD]
                items |= cache.add_shard(keys, partial(write_arrays, arrays=compute_shard(keys)))
        self._cached_copies = [
            [self._build_example(spec, *items[spec.key]) for spec in specs] for specs in specs_by_copy
        ]

    def iterate_batches(self, epoch_count: int, batch_size: int, seed: int) -> Generator[Batch]:
        """Yield the batches of `epoch_count` epochs, prefetching one chunk of examples."""
        rng = np.random.default_rng(seed)
        chunks = self._iterate_chunks(epoch_count, batch_size * BATCHES_PER_CHUNK, seed)
        for examples in parallel_map(list, chunks, workers=1, prefetch=1):
            buckets = bucket_by_length(examples, batch_size)
            for index in rng.permutation(len(buckets)):
                yield collate_examples(buckets[index])

    def _iterate_chunks(self, epoch_count: int, chunk_size: int, seed: int) -> Iterator[Iterator[Example]]:
        """Yield each epoch's shuffled examples in lazily evaluated chunks."""
        for epoch in range(epoch_count):
            order = create_rng(seed, epoch).permutation(len(self.training_set)).tolist()
            specs = [] if self._cached_copies else self.training_set.sample_examples(seed << EPOCH_BITS | epoch)
            for start in range(0, len(order), chunk_size):
                indices = order[start : start + chunk_size]
                if specs:
                    yield self._compute_examples([specs[index] for index in indices])
                else:
                    yield self._get_cached_examples(indices, epoch)

    def _get_cached_examples(self, indices: Sequence[int], epoch: int) -> Iterator[Example]:
        return (self._cached_copies[epoch % len(self._cached_copies)][index] for index in indices)

    def _compute_examples(self, specs: Sequence[ExampleSpec]) -> Iterator[Example]:
        return parallel_map(lambda spec: self._build_example(spec, *self._compute_features(spec)), specs)

    def _compute_features(self, spec: ExampleSpec) -> tuple[NDArray[np.float16], NoiseCondition]:
        waveform, condition = self.augmenter(spec)
        return self.front_end(waveform).astype(np.float16), condition

    def _build_example(
        self, spec: ExampleSpec, features: NDArray[np.float16] | CachedArray, condition: Sequence[Any]
    ) -> Example:
        """Label `features` with the target of `spec` and `condition`, a `NoiseCondition` or its cached JSON list."""
        return Example(features, self._targets_by_digest[spec.clip.digest], *condition)
