"""Evaluation mixtures. Each depends only on its clip and condition, so every model is tested on the same audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from slu.augmentation.generated_noise import generate_white_noise
from slu.augmentation.mixing import mix_at_snr, sample_excerpt
from slu.augmentation.noise import QUIET, WHITE, NoiseBank
from slu.augmentation.scenes import Scene
from slu.data.clips import Clip, ClipKind, Split
from slu.runtime.hashing import create_rng
from slu.runtime.types import Decibels, Seconds, Waveform

TEST_SNRS = (20.0, 10.0, 5.0, 0.0, -5.0)
QUICK_TEST_SNRS = (20.0, 10.0, 5.0, 0.0)
CLEAN_PROBABILITY = 1 / 3
MAX_MIXED_SNR: Decibels = 20
MIN_TUNING_SNR: Decibels = -5
MAX_TUNING_REPETITIONS = 8


@dataclass(frozen=True, slots=True)
class Trial:
    """A clip in one acoustic condition. `snr` is None in a `scene`, and in clean trials, whose environment is quiet."""

    clip: Clip
    environment: str = QUIET
    snr: Decibels | None = None
    scene: Scene | None = None

    def render(self, noise: NoiseBank) -> Waveform:
        """Return the trial's waveform. Any noise comes from the clip's own split of `noise`."""
        speech = self.clip.read()
        if self.scene:
            return self.scene.apply(speech, create_rng(self.clip.digest, self.scene.name))
        if self.snr is None:
            return speech
        rng = create_rng(self.clip.digest, self.environment, float(self.snr))
        if self.environment == WHITE:
            noise_waveform = generate_white_noise(rng)
        else:
            noise_waveform = noise.sample_waveform(self.clip.split or Split.TEST, self.environment, rng)
        return mix_at_snr(speech, sample_excerpt(noise_waveform, len(speech), rng), self.snr)


def is_recording(clip: Clip) -> bool:
    """Return whether the user supplied `clip`. Scrambled recordings and noise are generated, though not synthetic."""
    return not clip.is_synthetic and clip.kind in (ClipKind.COMMAND, ClipKind.OUT_OF_SCOPE)


def build_mixed_snr_trials(
    clips: Sequence[Clip], noise: NoiseBank, repetition_count: int = 1, min_snr: Decibels = 0.0
) -> list[Trial]:
    """Draw `repetition_count` trials per clip, and return them without duplicates.

    A third are clean, and the others have a random environment and an SNR between `min_snr` and 20 dB. Silent clips
    are always clean, and noise clips never are.
    """
    trials = []
    for repetition in range(repetition_count):
        for clip in clips:
            rng = create_rng("everyday", clip.digest, repetition)
            if clip.kind is ClipKind.SILENCE or (clip.kind is not ClipKind.NOISE and rng.random() < CLEAN_PROBABILITY):
                trials.append(Trial(clip))
            else:
                environment = noise.environments[rng.integers(len(noise.environments))]
                trials.append(Trial(clip, environment, round(rng.uniform(min_snr, MAX_MIXED_SNR), 1)))
    return list(dict.fromkeys(trials))


def build_tuning_trials(clips: Sequence[Clip], noise: NoiseBank, target_seconds: Seconds) -> list[Trial]:
    """Repeat or subsample `clips` to about `target_seconds` of trials, using only the recordings if there are any.

    The repetitions, and SNRs down to `MIN_TUNING_SNR`, produce enough errors to tune on.
    """
    clips = [clip for clip in clips if not clip.is_synthetic] or clips
    duration_ratio = target_seconds / sum(clip.seconds for clip in clips)
    stride = math.ceil(1 / duration_ratio)
    repetition_count = min(max(round(duration_ratio), 1), MAX_TUNING_REPETITIONS)
    return build_mixed_snr_trials(clips[::stride], noise, repetition_count, MIN_TUNING_SNR)


def build_per_snr_trials(clips: Sequence[Clip], noise: NoiseBank) -> list[Trial]:
    """Return each clip clean and once at each of `TEST_SNRS`, cycling through the environments."""
    environments = noise.environments
    noisy_trials = [
        Trial(clip, environments[(clip_index + snr_index) % len(environments)], snr)
        for snr_index, snr in enumerate(TEST_SNRS)
        for clip_index, clip in enumerate(clips)
    ]
    return [Trial(clip) for clip in clips] + noisy_trials


def build_quick_trials(clips: Sequence[Clip], noise: NoiseBank) -> list[Trial]:
    """Return each recording clean and at one of `QUICK_TEST_SNRS`, and each synthetic clip in just one of the two.

    The first clip is always clean, so that a report has a clean row however few `clips` there are.
    """
    trials = []
    for index, clip in enumerate(clips):
        rng = create_rng("quick", clip.digest)
        environment = noise.environments[rng.integers(len(noise.environments))]
        clean_trial, noisy_trial = Trial(clip), Trial(clip, environment, float(rng.choice(QUICK_TEST_SNRS)))
        if is_recording(clip):
            trials += [clean_trial, noisy_trial]
        else:
            trials.append(clean_trial if index == 0 or rng.random() < CLEAN_PROBABILITY else noisy_trial)
    return trials


def build_sweep_trials(clips: Sequence[Clip], noise: NoiseBank, snrs: Sequence[Decibels]) -> list[Trial]:
    """Return each clip clean, and at each of `snrs` in white noise and in each environment."""
    environments = (WHITE, *noise.environments)
    noisy_trials = [Trial(clip, environment, snr) for environment in environments for snr in snrs for clip in clips]
    return [Trial(clip) for clip in clips] + noisy_trials


def build_scene_trials(clips: Sequence[Clip], scenes: Sequence[Scene]) -> list[Trial]:
    return [Trial(clip, scene.name, scene=scene) for scene in scenes for clip in clips]


def build_non_command_trials(clips: Sequence[Clip], noise: NoiseBank) -> list[Trial]:
    """Return a clean trial for each clip, except that noise clips cycle through white noise and the environments."""
    environments = (WHITE, *noise.environments)
    return [
        Trial(clip, environments[index % len(environments)], 0.0) if clip.kind is ClipKind.NOISE else Trial(clip)
        for index, clip in enumerate(clips)
    ]
