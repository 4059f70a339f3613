"""Limits on the trials of large models, which take about a second of one core for five seconds of audio."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slu.augmentation.trials import Trial, is_recording
from slu.data.clips import Clip, group_clips
from slu.runtime.artifact.files import StoredModel
from slu.runtime.types import Seconds
from slu.storage.files import get_file_size

MIN_LARGE_MODEL_BYTES = 200_000_000


@dataclass(frozen=True)
class TrialBudget:
    """The limits for one set of trials. Each of the user's recordings keeps at least one trial, whatever they are."""

    command_seconds: Seconds
    non_commands_per_kind: int

    def sample_trials(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return a deterministic sample of `trials`, in their order."""
        trials_by_clip: dict[Clip, list[Trial]] = {}
        for trial in trials:
            trials_by_clip.setdefault(trial.clip, []).append(trial)
        commands = [clip for clip in trials_by_clip if clip.command]
        repetition_count = self.command_seconds / (sum(clip.seconds for clip in commands) or math.inf)
        clips = _sample_clips(commands, int(repetition_count * len(commands)))
        non_commands = (clip for clip in trials_by_clip if not clip.command)
        for kind_clips in group_clips(non_commands, lambda clip: clip.kind).values():
            clips += _sample_clips(kind_clips, self.non_commands_per_kind)

        # Each clip continues the cycle of conditions from the previous one, so all conditions are equally frequent.
        trial_count = max(int(repetition_count), 1)
        sample: set[Trial] = set()
        for clip_index, clip in enumerate(clips):
            clip_trials, start = trials_by_clip[clip], clip_index * trial_count
            offsets = range(min(trial_count, len(clip_trials)))
            sample.update(clip_trials[(start + offset) % len(clip_trials)] for offset in offsets)
        return [trial for trial in trials if trial in sample]


CALIBRATION_BUDGET = TrialBudget(command_seconds=150, non_commands_per_kind=10)
TEST_BUDGET = TrialBudget(command_seconds=400, non_commands_per_kind=12)
SWEEP_BUDGET = TrialBudget(command_seconds=800, non_commands_per_kind=30)
PROMOTION_BUDGET = TrialBudget(command_seconds=600, non_commands_per_kind=30)


def has_large_model(models: Iterable[StoredModel]) -> bool:
    """Return whether the budgets apply. Inference time grows with size, which unlike a timing is reproducible."""
    return any(sum(map(get_file_size, model.files.values())) >= MIN_LARGE_MODEL_BYTES for model in models)


def _sample_clips(clips: Sequence[Clip], max_generated_count: int) -> list[Clip]:
    """Return all recordings among `clips`, and the generated clips with the lowest digests, which an edit keeps."""
    recordings = [clip for clip in clips if is_recording(clip)]
    generated_clips = sorted((clip for clip in clips if not is_recording(clip)), key=lambda clip: clip.digest)
    return recordings + generated_clips[:max_generated_count]
