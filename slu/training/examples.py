"""The composition of the training set: which clips it has, how often each repeats, and their background speech.

Every choice is derived from the clips' digests, so adding a clip leaves nearly all other examples unchanged.
"""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from slu.data.clips import Clip, ClipKind, filter_commands, group_clips
from slu.runtime.hashing import compute_digest, create_rng
from slu.training.recipe import Recipe

BACKGROUND_CLIP_COUNT = 5


class ExampleSpec(NamedTuple):
    """An example before augmentation: a clip, the seed of its room and noise, and a background talker's clips."""

    clip: Clip
    seed: str
    background_clips: Sequence[Clip]

    @property
    def key(self) -> str:
        background_digests = [clip.digest for clip in self.background_clips]
        return compute_digest(self.seed, self.clip.kind, self.clip.is_synthetic, background_digests)


class _Quota(NamedTuple):
    """A group of clips, and the number of examples that each pass draws from it."""

    clips: Sequence[Clip]
    example_count: int


class TrainingSet:
    """Every pass has the same number of examples: all commands, and a sample of each kind of non-command.

    `seconds` is the expected duration of the clips in one pass.
    """

    def __init__(self, clips: Sequence[Clip], recipe: Recipe) -> None:
        self.clips = clips
        self.recipe = recipe
        sorted_clips = sorted(clips, key=lambda clip: clip.digest)
        sentences = [clip for clip in sorted_clips if clip.kind is ClipKind.SENTENCE]
        recorded_speech = [clip for clip in sorted_clips if not clip.is_synthetic and clip.kind is not ClipKind.NOISE]
        self._background_pools = [pool for pool in (sentences, recorded_speech) if pool]
        self._quotas = _compute_quotas(clips, recipe)
        self.seconds = sum(
            sum(clip.seconds for clip in quota.clips) * quota.example_count / len(quota.clips) for quota in self._quotas
        )

    def __len__(self) -> int:
        return sum(quota.example_count for quota in self._quotas)

    def sample_examples(self, pass_index: int) -> list[ExampleSpec]:
        """Return the examples of one pass over the training set. Each `pass_index` gives different seeds."""
        specs = []
        for clips, example_count in self._quotas:
            repeats = range(math.ceil(example_count / len(clips)))
            clips_by_seed = {
                compute_digest(clip.digest, pass_index, repeat): clip for clip in clips for repeat in repeats
            }
            for seed in sorted(clips_by_seed)[:example_count]:
                clip = clips_by_seed[seed]
                specs.append(ExampleSpec(clip, seed, self._sample_background_clips(clip, seed)))
        return specs

    def _sample_background_clips(self, clip: Clip, seed: str) -> list[Clip]:
        """Return synthetic sentences, the user's recordings, or no clips. A noise clip never has background speech."""
        if clip.kind is ClipKind.NOISE or not self._background_pools:
            return []
        if create_rng(seed, "talk").random() >= self.recipe.talker_probability:
            return []
        pool = self._background_pools[int(seed, 16) % len(self._background_pools)]
        indices = (
            bisect(pool, compute_digest(seed, draw), key=lambda candidate: candidate.digest)
            for draw in range(BACKGROUND_CLIP_COUNT)
        )
        return [pool[index % len(pool)] for index in indices]


def _compute_quotas(clips: Sequence[Clip], recipe: Recipe) -> list[_Quota]:
    """Return the nonzero quotas of recorded commands, synthetic commands and each kind of non-command."""
    commands_by_synthetic = group_clips(filter_commands(clips), lambda clip: clip.is_synthetic)
    recorded, synthetic = commands_by_synthetic.get(False, []), commands_by_synthetic.get(True, [])
    repeat_count = max(recipe.min_commands, len(synthetic) // 2) // max(len(recorded), 1)
    repeat_count = min(max(1, repeat_count), recipe.max_repeats)
    quotas = [_Quota(recorded, repeat_count * len(recorded)), _Quota(synthetic, len(synthetic))]

    command_count = sum(quota.example_count for quota in quotas)
    # The amount of unrelated speech that the model must learn to reject does not shrink with the number of commands.
    boosted_command_count = max(command_count, min(3 * command_count, recipe.max_boosted_commands))
    for kind, kind_clips in group_clips(clips, lambda clip: clip.kind).items():
        is_unrelated_speech = kind in (ClipKind.WORD, ClipKind.SENTENCE)
        base_count = boosted_command_count if is_unrelated_speech else command_count
        example_count = math.ceil(recipe.non_command_ratios.get(kind, 0) * base_count)
        quotas.append(_Quota(kind_clips, min(example_count, recipe.max_repeats * len(kind_clips))))
    return [quota for quota in quotas if quota.example_count]
